"""A Bayesian outcome bridge that starts from regression, and moves as far as the data warrant.

Regression on the proxies finds the effect's shape precisely but keeps some bias, since noise in the
outcome proxies attenuates their slopes. Restoring what was lost gives each row a score, whose
contrast between the arms is the regression's bias at any covariates.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from proximal_jax.experts.proximal.attenuation import Side, Slopes, lost_slopes
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.experts.proximal.proxies import Proxies
from proximal_jax.experts.shrinkage import Block, Design, fit_shrunk, loosened, robust_covariance
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Vector

Coefficients = Float[np.ndarray, " basis"]
# Typical variances of each part of a regression, over that of its noise.
_BASELINE, _EFFECT, _MEAN_EFFECT = 1.0, 0.06, 1.0
_LINEAR_PROXIES, _OTHER_PROXIES = 0.2, 0.02
_SCORE, _BIAS, _MEAN_BIAS = 0.05, 0.001, 0.1
_LOOSENING = 30.0


@dataclass(frozen=True)
class Bridge:
    """Effects are coefficients of the nuisance's basis."""

    effect: Coefficients
    covariance: Matrix
    """Of the effect, given the slopes."""
    level_variance: float
    """What doubt about the slopes adds to the variance of the effect at every row."""
    shrinkage: Coefficients
    """What a far looser prior would add to the effect."""
    loose_covariance: Matrix
    """The covariance under that prior."""
    adjusted: Coefficients
    """The effect by regression on the proxies, before the correction."""
    mirrored: Coefficients
    """The effect with the proxies' roles exchanged, which needs each set to suit both roles."""
    baseline: Coefficients
    """The outcome's mean given the covariates."""
    slopes: Slopes
    """Of the outcome proxies' features."""
    slope_covariance: Matrix
    residuals: Vector
    leverage: Vector


def _blocks(role: str, proxies: Proxies) -> list[Block]:
    variances = (
        _OTHER_PROXIES if group else _LINEAR_PROXIES for group in range(proxies.groups.max() + 1)
    )
    return [
        Block(role, f"proxy {group}", (-2 - group,), size, variance / size)
        for group, (size, variance) in enumerate(
            zip(np.bincount(proxies.groups), variances, strict=True)
        )
    ]


def fit_bridge(nuisance: Nuisance) -> Bridge:
    study, sampling, rows = nuisance.study, nuisance.sampling, nuisance.effective_rows
    w, z, effect = nuisance.outcome_proxies, nuisance.treatment_proxies, nuisance.effect_columns
    of_w, of_z = slice(len(w.groups)), slice(len(w.groups), None)

    design = Design(lambda r: np.hstack([nuisance.by_arm.at(r), w(r), z(r)]), sampling, rows)
    blocks = nuisance.blocks(_BASELINE, _EFFECT, _MEAN_EFFECT) + _blocks("W", w) + _blocks("Z", z)
    regression = fit_shrunk(design, study.outcome[:, None], blocks)
    coefficients, noise = regression.coefficients[:, 0], regression.noise[0]
    remainder = study.outcome - design @ coefficients
    covariance, leverage = robust_covariance(design, regression, remainder, effect)

    moments = Design(
        lambda r: np.column_stack([w.given_arm(r), z.given_arm(r), remainder[r]]), sampling, 1.0
    ).gram
    slopes = coefficients[effect.stop :]
    variances, unshrunk = (
        noise * np.diag(regression.inverse)[effect.stop :],
        slopes + moments[-1, :-1],
    )
    w_side = Side(slopes[of_w], variances[of_w], unshrunk[of_w], w.groups)
    z_side = Side(slopes[of_z], variances[of_z], unshrunk[of_z], z.groups)
    correlations = moments[:-1][of_z, of_w]
    lost, slope_covariance = lost_slopes(w_side, z_side, correlations, noise, rows)
    lost_by_z, _ = lost_slopes(z_side, w_side, correlations.T, noise, rows)

    score = design @ np.concatenate([np.zeros(effect.stop), lost, -z_side.slopes])
    bias = fit_shrunk(nuisance.by_arm, score[:, None], nuisance.blocks(_SCORE, _BIAS, _MEAN_BIAS))
    score_residuals = score - nuisance.by_arm @ bias.coefficients[:, 0]
    covariance += robust_covariance(nuisance.by_arm, bias, score_residuals, effect)[0]

    imbalance = design.gram[effect.start, effect.stop :] / design.gram[effect.start, effect.start]
    mirrored = coefficients[effect].copy()
    mirrored[0] -= imbalance @ np.concatenate([-w_side.slopes, lost_by_z])
    is_effect = np.isin(np.arange(len(coefficients)), np.r_[effect])
    shrinkage, added = loosened(design, regression, np.where(is_effect, _LOOSENING, 1.0))
    return Bridge(
        effect=coefficients[effect] - bias.coefficients[effect, 0],
        covariance=covariance,
        level_variance=float(imbalance[of_w] @ slope_covariance @ imbalance[of_w]),
        shrinkage=shrinkage[effect],
        loose_covariance=covariance + added[effect, effect],
        adjusted=coefficients[effect],
        mirrored=mirrored,
        baseline=coefficients[: effect.start] - bias.coefficients[: effect.start, 0],
        slopes=w_side.slopes + lost,
        slope_covariance=slope_covariance,
        residuals=remainder - score_residuals,
        leverage=leverage,
    )
