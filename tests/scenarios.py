"""Proximal models with a bridge, each hard in one way. Regression is biased in all."""

import numpy as np
from scipy.special import expit

SCENARIOS = (
    "bias varies",
    "confounder modifies",
    "steps",
    "three classes, one proxy",
    "skewed proxies",
    "binary proxies",
    "count proxies",
    "redundant proxies",
    "fewer treatment proxies",
    "slope varies",
    "curved confounding",
    "covariates interact",
)


def scenario(name, n_rows, seed=0):
    """The roles as arrays, and each row's true effect."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 2))
    u = 0.5 * x[:, 0] + rng.normal(size=n_rows)
    effect, hidden_effect = 1 + 0.7 * x[:, 1], 0.0
    if name == "three classes, one proxy":
        u = 1.5 * np.digitize(u, [-0.5, 0.5]) - 1.5
    elif name == "binary proxies":
        u = 2.0 * (u > 0) - 1
    pull, harm = 1.2 * u, 1.5 * u
    counts = {"redundant proxies": (4, 4), "fewer treatment proxies": (1, 3)}.get(name, (1, 1))
    z, w = (u[:, None] + rng.normal(size=(n_rows, count)) for count in counts)

    match name:
        case "bias varies":
            pull = 2 * u * np.tanh(2 * x[:, 1])
        case "confounder modifies":
            effect, hidden_effect = effect + 0.75 * x[:, 0], 1.5 * (u - 0.5 * x[:, 0])
        case "steps":
            effect = 2.0 * (x[:, 0] > 0.3) - 1.5 * (x[:, 0] < 0.3) * (x[:, 1] > -0.4)
        case "three classes, one proxy":
            pull, harm = 0.6 * u - 2 * (u == 0) + 0.7, u - 2.5 * (u == 0)
        case "skewed proxies":
            z, w = np.exp(z), np.exp(w)
        case "binary proxies":
            z, w = z > 0.3, w > -0.2
        case "count proxies":
            z, w = rng.poisson(np.maximum(5 + 2 * u, 0)[:, None], size=(2, n_rows, 1))
        case "slope varies":
            harm = u * (1.5 + np.sin(1.5 * x[:, 1]))
        case "curved confounding":
            pull, harm = pull + 0.5 * u**2 - 0.5, harm + 0.6 * u**2
        case "covariates interact":
            measured = np.sin(2 * x[:, 0] * x[:, 1])
            pull, harm = pull + 1.5 * measured, harm + 2 * measured
        case "no confounding":
            pull = harm = 0.0
    treatment = rng.random(n_rows) < expit(pull + 0.4 * x[:, 0])
    outcome = harm + np.sin(2 * x[:, 0]) + treatment * (effect + hidden_effect)
    roles = {
        "treatment": treatment,
        "outcome": outcome + rng.normal(size=n_rows),
        "treatment_proxies": z,
        "outcome_proxies": w,
        "covariates": x,
    }
    return roles, effect
