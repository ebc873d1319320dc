"""How far noise in one set of proxies has attenuated its regression slopes.

What the other set still predicts of the outcome must pass through this one:
`unexplained = first_stage @ lost + noise`. With weak proxies that equation alone is too noisy, so
it is joined to a prior. If both sets are about equally good, the lost slopes are the kept ones
over the correlation between the sets. The prior is a mixture, over that multiple and over how far
the lost slopes depart from it.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax

from proximal_jax.study.coding import Matrix

Slopes = Float[np.ndarray, " features"]
_MULTIPLES = np.geomspace(0.01, 100, 25)[:, None]
_CENTRE, _SPREAD = 0.6, 1.0
"""Of the log-normal prior on the multiple times the correlation."""
_DEPARTURES = {0.25: 0.4, 0.7: 0.45, 2.0: 0.15}
"""The departure's size over that of the slopes, and its prior chance."""
_FLOORS = {0.0: 0.7, 0.03: 0.2, 0.5: 0.1}
"""The share of that size which is open to features that regression had no use for."""


class Side(NamedTuple):
    """One set of proxies in the outcome's regression. Its features are white."""

    slopes: Slopes
    slope_variances: Slopes
    unshrunk: Slopes
    groups: Int[np.ndarray, " features"]
    """Group 0 is linear in the proxies."""


def _denoised(correlations: Matrix, own: Side, other: Side, rows: float) -> tuple[Matrix, Matrix]:
    """The posterior mean and variance of each correlation, pooled within each pair of groups."""
    blocks = other.groups[:, None] * (own.groups.max() + 1) + own.groups
    count = np.bincount(blocks.ravel())
    power = rows * np.bincount(blocks.ravel(), correlations.ravel() ** 2) / count
    # Beyond the linear features, a block must clearly exceed chance.
    chance = 1 + np.sqrt(2 / count) * (np.arange(len(count)) > 0)
    share = np.maximum(1 - chance / np.maximum(power, 1e-12), 0)
    share[0] = max(share[0], 0.2)
    return correlations * share[blocks], share[blocks] / rows


def _log_prior(first_stage: Matrix, doubt: Matrix, own: Side) -> Float[np.ndarray, " multiples"]:
    linear = own.groups == 0
    direction = np.diag(own.slope_variances[linear]) + np.outer(*[own.slopes[linear]] * 2)
    strength = (first_stage.T @ first_stage + np.diag(doubt.sum(axis=0)))[linear][:, linear]
    correlation = np.sqrt(np.sum(strength * direction) / np.trace(direction))
    distance = np.log(_MULTIPLES[:, 0] * correlation / _CENTRE) / _SPREAD
    # The long tails are for proxies of very unequal quality.
    return np.logaddexp(-(distance**2) / 2, -6 - 0.3 * np.abs(distance))


def lost_slopes(
    own: Side, other: Side, correlations: Float[np.ndarray, "other own"], noise: float, rows: float
) -> tuple[Slopes, Matrix]:
    """The posterior mean and covariance of what must be added to `own.slopes` to make a bridge."""
    first_stage, doubt = _denoised(correlations, own, other, rows)
    is_informative = doubt.any(axis=1)
    first_stage, doubt = first_stage[is_informative], doubt[is_informative]
    miss = other.unshrunk[is_informative] - _MULTIPLES * (first_stage @ own.slopes)
    log_prior = _log_prior(first_stage, doubt, own)
    power = np.bincount(own.groups, own.slopes**2 + own.slope_variances)

    log_weights, means, spreads, gains = [], [], [], []
    for (departure, p), (floor, q) in product(_DEPARTURES.items(), _FLOORS.items()):
        spread = ((power + floor * power.sum()) / np.bincount(own.groups))[own.groups]
        spread = departure**2 * spread + own.slope_variances
        shared = (first_stage * spread) @ first_stage.T + np.diag(doubt @ (own.slopes**2 + spread))
        spectrum, directions = np.linalg.eigh(shared)
        variances = noise / rows + _MULTIPLES**2 * np.maximum(spectrum, 0)
        rotated, reach = miss @ directions, spread[:, None] * (first_stage.T @ directions)
        deviance = np.sum(rotated**2 / variances + np.log(variances), axis=1)
        log_weights.append(log_prior + np.log(p * q) - deviance / 2)
        means.append(_MULTIPLES * own.slopes + _MULTIPLES**2 * (rotated / variances) @ reach.T)
        spreads.append(spread)
        gains.append((reach, _MULTIPLES**4 / variances))

    weights = softmax(log_weights)
    mean = np.einsum("ij,ijk->k", weights, means)
    apart = ((means - mean) * np.sqrt(weights)[..., None]).reshape(-1, len(mean))
    covariance = apart.T @ apart + np.diag(weights @ _MULTIPLES[:, 0] ** 2 @ spreads)
    for weight, (reach, gain) in zip(weights, gains, strict=True):
        covariance -= (reach * (weight @ gain)) @ reach.T
    return mean, covariance
