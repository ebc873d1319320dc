"""Appendix D.4: one linear mechanism, seen through proxies of any quality."""

import numpy as np
from scipy.special import expit

from experiments.designs.case import Case
from experiments.designs.rotation import random_rotation

QUERIES = 256


def proxy_information_case(seed: int, *, dimension: int, information: float, n_rows: int) -> Case:
    """`information` is the share of the confounder's variance that both proxies explain together.

    One seed gives the same units at every information level, and nested samples at every size.
    """
    if not 0 < information < 1:
        raise ValueError(f"information must lie between 0 and 1, got {information}.")
    fixed, blocks, noise, coins = np.random.default_rng([seed, dimension]).spawn(4)
    total = QUERIES + n_rows
    x, u, w_noise, z_noise = blocks.normal(size=(total, 4, dimension)).swapaxes(0, 1)
    share = information / (2 - information)
    w, z = (
        np.sqrt(share) * u @ random_rotation(fixed, dimension).T + np.sqrt(1 - share) * error
        for error in (w_noise, z_noise)
    )
    x_score, u_score = x.sum(axis=1) / np.sqrt(dimension), u.sum(axis=1) / np.sqrt(dimension)
    treatment = coins.random(total) < np.clip(expit(0.5 * x_score + 1.25 * u_score), 0.02, 0.98)
    untreated = 0.5 * x_score + 1.5 * u_score + noise.normal(size=total)
    cate = 0.5 + x_score
    roles = {
        "treatment": treatment,
        "outcome": untreated + treatment * (cate + 0.5 * u_score),
        "treatment_proxies": z,
        "outcome_proxies": w,
        "covariates": x,
    }
    context = {role: column[QUERIES:] for role, column in roles.items()}
    return Case(context, x[:QUERIES], cate[:QUERIES], ate=0.5)
