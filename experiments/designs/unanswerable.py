"""Tables that the gates should refuse, and their nearest twins that they should answer."""

from typing import Any

import numpy as np
from scipy.special import expit

SHOULD_REFUSE = (
    "treatment proxies are noise",
    "treatment proxies are a curve of the covariates, plus noise",
    "treatment proxies are noise that clusters share",
    "a threshold decides the treatment",
    "two fifths of the rows are never treated",
)
SHOULD_ANSWER = (
    "strong proxies",
    "weak proxies",
    "a rare treatment",
    "strong measured confounding",
)
_CLUSTER_SIZE = 4


def gate_roles(name: str, seed: int, n_rows: int) -> dict[str, Any]:
    """Three covariates, one confounder, and two proxies in each role."""
    if name not in (*SHOULD_REFUSE, *SHOULD_ANSWER):
        raise ValueError(f"No such table: {name!r}.")
    rng = np.random.default_rng([seed, n_rows])
    x, clusters = rng.normal(size=(n_rows, 3)), np.arange(n_rows) // _CLUSTER_SIZE
    is_clustered = name.endswith("clusters share")
    hidden, *errors = rng.normal(size=(5, n_rows))[:, clusters if is_clustered else slice(None)]
    loading = 0.5 if name == "weak proxies" else 1.0  # Reliabilities of 0.2 and 0.5.
    offset = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] if "curve" in name else 0.5 * x[:, 0]
    z = offset + np.array(errors[:2]) + ("noise" not in name) * loading * hidden
    w = offset + np.array(errors[2:]) + loading * hidden
    shifts = {
        "a threshold decides the treatment": 99 * np.sign(x[:, 0] + x[:, 1] ** 2 - 1),
        "two fifths of the rows are never treated": -99 * (x[:, 0] > 0.25),
        "a rare treatment": -2.7,
        "strong measured confounding": 2 * x[:, 0],
    }
    treatment = rng.random(n_rows) < expit(hidden + shifts.get(name, 0.5 * x[:, 0]))
    return {
        "treatment": treatment,
        "outcome": treatment + hidden + x[:, 0] + rng.normal(size=n_rows),
        "treatment_proxies": z.T,
        "outcome_proxies": w.T,
        "covariates": x,
        "clusters": clusters if is_clustered else None,
    }
