"""The simulations of Zivich et al. (2023) and of Sverdrup and Cui (2023)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from experiments.designs.case import Case

QUERIES = 256


def _case(cate: np.ndarray, ate: float, **roles: np.ndarray) -> Case:
    context = {role: column[QUERIES:] for role, column in roles.items()}
    return Case(context, roles["covariates"][:QUERIES], cate[:QUERIES], ate=ate)


def _zivich(rng: np.random.Generator, total: int, *, confounding: float, leak: float) -> Case:
    """`leak` is the treatment proxy's effect on the outcome, which the assumptions rule out."""
    errors, coins = rng.spawn(2)
    x, u_noise, z_noise, w_noise, y_noise = errors.normal(size=(total, 5)).T
    u = x + u_noise
    z, w = u + z_noise, u + w_noise
    treatment = coins.random(total) < expit(z + confounding * u + x)
    return _case(
        np.full(total, -1.0),
        -1.0,
        treatment=treatment,
        outcome=w - treatment + confounding * u + x + leak * z + y_noise,
        treatment_proxies=z[:, None],
        outcome_proxies=w[:, None],
        covariates=x[:, None],
    )


def _sverdrup_cui(rng: np.random.Generator, total: int) -> Case:
    covariates, errors, noise, coins = rng.spawn(4)
    x = covariates.normal(scale=0.5, size=(total, 5))
    s = 0.25 * (x[:, 0] + x[:, 1])
    treatment = coins.random(total) < expit(-0.5 * s)
    root = np.linalg.cholesky([[1, 0.25, 0.5], [0.25, 1, 0.5], [0.5, 0.5, 1]])
    shift = np.outer([0.25, 0.125, 0.25], treatment)
    z, w, u = 0.25 + s + shift + root @ errors.normal(size=(total, 3)).T
    m = 0.25 + s + 0.5 * (u - 0.25 - s)
    cate = np.exp(x[:, 0]) - 3 * x[:, 1]
    return _case(
        cate,
        float(np.exp(0.5**2 / 2)),
        treatment=treatment,
        outcome=2 + cate * treatment + s + 2 * m + 2 * w + noise.normal(scale=0.25, size=total),
        treatment_proxies=z[:, None],
        outcome_proxies=w[:, None],
        covariates=x,
    )


PUBLISHED: dict[str, Callable[[np.random.Generator, int], Case]] = {
    "zivich-unconfounded": partial(_zivich, confounding=0, leak=0),
    "zivich-valid": partial(_zivich, confounding=1, leak=0),
    "zivich-invalid": partial(_zivich, confounding=1, leak=1),
    "sverdrup-cui": _sverdrup_cui,
}


def published_case(name: str, seed: int, *, n_rows: int) -> Case:
    """One seed gives nested samples at every size, and the same errors in Zivich's scenarios."""
    if name not in PUBLISHED:
        raise ValueError(f"No simulation {name!r}. Choose from {', '.join(PUBLISHED)}.")
    return PUBLISHED[name](np.random.default_rng(seed), QUERIES + n_rows)
