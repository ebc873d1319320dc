"""Small confounded tables with a known effect."""

import numpy as np
import pandas as pd
from scipy.special import expit


def confounded(n_rows=300, n_covariates=2, n_proxies=2, seed=0, modifier=lambda x: x[:, 0]):
    """A table, its roles and each row's true effect."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, max(n_covariates, 1)))
    seen = x[:, -1] * (n_covariates > 0)
    hidden = rng.normal(size=n_rows)
    treatment = rng.random(n_rows) < expit(hidden + 0.5 * seen)
    effect = 1 + modifier(x) * (n_covariates > 0)
    columns = {
        "a": treatment.astype(int),
        "y": 1.5 * hidden + seen + treatment * effect + 0.7 * rng.normal(size=n_rows),
    }
    roles = {"treatment": "a", "outcome": "y"}
    for role, letter in (("treatment_proxies", "z"), ("outcome_proxies", "w")):
        roles[role] = [f"{letter}{j}" for j in range(n_proxies)]
        columns |= {name: hidden + 0.3 * seen + rng.normal(size=n_rows) for name in roles[role]}
    roles["covariates"] = [f"x{j}" for j in range(n_covariates)]
    columns |= dict(zip(roles["covariates"], x.T, strict=False))
    return pd.DataFrame(columns), roles, effect


def messy(n_rows=300, seed=0):
    """With a text column, a balanced flag and missing values."""
    table, roles, _ = confounded(n_rows, 1, seed=seed)
    rng = np.random.default_rng(seed + 1)
    table["ward"] = rng.choice(["north", "south", "east"], n_rows)
    table["flag"] = rng.permutation(n_rows) % 2
    table.loc[rng.random(n_rows) < 0.1, "x0"] = np.nan
    return table, roles | {"covariates": ["x0", "ward", "flag"]}
