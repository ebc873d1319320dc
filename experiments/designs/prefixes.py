"""Appendix E: average effects on nested prefixes of a table with paired reference outcomes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from experiments.designs.case import Case

SIMULATED_ROWS = 1000
SIMULATED_CONDITIONS = {
    f"simulated-{confounding}-{information}": (strength, noise)
    for confounding, strength in (("weak", 0.3), ("strong", 1.5))
    for information, noise in (("high", 0.2), ("medium", 0.75), ("low", 2.0))
}
"""By the strength of confounding, and then the information in the proxies."""


@dataclass(frozen=True)
class PairedColumns:
    treatment: str = "A"
    outcome: str = "Y"
    treatment_proxies: tuple[str, ...] = ("Z",)
    outcome_proxies: tuple[str, ...] = ("W",)
    covariates: tuple[str, ...] = ("X",)
    references: tuple[str, str] = ("R0", "R1")
    """Each row's outcome measured again without and with treatment. No method sees them."""


def prefix_case(table: pd.DataFrame, columns: PairedColumns, *, n_rows: int) -> Case:
    """The first rows, with their own mean contrast as the truth. There are no queries."""
    blocks = {
        "treatment_proxies": columns.treatment_proxies,
        "outcome_proxies": columns.outcome_proxies,
        "covariates": columns.covariates,
    }
    seen = [columns.treatment, columns.outcome, *sum(blocks.values(), ())]
    if missing := [name for name in (*seen, *columns.references) if name not in table]:
        raise ValueError(f"The table has no column {', '.join(missing)}.")
    if leaked := set(seen) & set(columns.references):
        raise ValueError(f"The reference {', '.join(sorted(leaked))} cannot also have a role.")
    if n_rows > len(table):
        raise ValueError(f"A table of {len(table)} rows has no prefix of {n_rows}.")
    prefix = table.iloc[:n_rows]
    untreated, treated = prefix[[*columns.references]].to_numpy(float).T
    if not np.isfinite(ate := float(np.mean(treated - untreated))):
        raise ValueError(f"The references {' and '.join(columns.references)} must be complete.")
    roles = {role: prefix[[*names]].to_numpy() for role, names in blocks.items()}
    roles["treatment"] = prefix[columns.treatment].to_numpy()
    roles["outcome"] = prefix[columns.outcome].to_numpy()
    return Case(roles, roles["covariates"][:0], np.empty(0), ate=ate)


def simulated_table(condition: str, seed: int) -> pd.DataFrame:
    """A simulation in the shape of the light tunnel's runs. It holds no physical measurement."""
    strength, noise = SIMULATED_CONDITIONS[condition]
    rng = np.random.default_rng(seed)
    u = rng.uniform(-np.sqrt(3), np.sqrt(3), SIMULATED_ROWS)
    x_noise, z_noise, w_noise, *sensor = rng.normal(size=(6, SIMULATED_ROWS))
    x, z, w = 0.5 * u + x_noise, u + noise * z_noise, u + noise * w_noise
    treatment = rng.random(SIMULATED_ROWS) < expit(-u - 0.3 * z)
    untreated = strength * u + 0.5 * x + 0.3 * w
    effect = 1 + 0.1 * u
    y, r0, r1 = (
        untreated + arm * effect + 0.1 * error
        for arm, error in zip((treatment, 0, 1), sensor, strict=True)
    )
    return pd.DataFrame({"X": x, "Z": z, "W": w, "A": treatment, "Y": y, "R0": r0, "R1": r1})
