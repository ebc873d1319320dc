"""Average effects, with confidence intervals that allow for weak proxies."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from proximal_jax.analysis.result import AverageEffect
from proximal_jax.experts.proximal.bridge import Bridge
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.experts.proximal.robust import LinearBridge, RobustSet, fit_linear_bridge
from proximal_jax.experts.search import linear_residuals
from proximal_jax.experts.shrinkage import Design
from proximal_jax.router.calibration import misjudgement
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector, kish
from proximal_jax.study.study import Study

_ROWS_PER_CONTROL = 10


@dataclass(frozen=True)
class Average:
    """In the study's units. The robust set is for the error of `anchor`."""

    estimate: float
    anchor: float
    confidence: RobustSet
    variance: float
    """Of what that set takes as known."""
    limit: float = np.inf
    irrelevance_p: float = 0.0
    """That the proxies are useless, given that they passed the gate. Any effect could then be."""

    def shifted(self, shift: float, variance: float) -> Self:
        """Plus a difference that was estimated apart."""
        return replace(
            self,
            estimate=self.estimate + shift,
            anchor=self.anchor + shift,
            variance=self.variance + variance,
        )

    def is_unbounded(self, level: float) -> bool:
        """By the data. A risk difference's interval then stops only at its `limit`."""
        return self.irrelevance_p > 1 - level or bool(np.isinf(self.confidence.bounds(level)[1]))

    def at(self, level: float, unit: float) -> AverageEffect:
        """The variance is added to each side apart, as in the method of variance recovery."""
        centre, (low, high) = self.confidence.estimate, self.confidence.bounds(level)
        if self.is_unbounded(level):
            low, high = -np.inf, np.inf
        centre = min(max(centre, low), high)
        extra = self.confidence.critical_value(level) * np.sqrt(self.variance)
        lower = min(self.anchor + centre - np.hypot(centre - low, extra), self.estimate)
        upper = max(self.anchor + centre + np.hypot(high - centre, extra), self.estimate)
        estimate, *bounds = (
            unit * np.clip([self.estimate, lower, upper], -self.limit, self.limit)
        ).tolist()
        return AverageEffect(estimate, min(bounds), max(bounds), "confidence")


class Partialled(NamedTuple):
    """What the linear bridge needs, with the covariates taken out."""

    residuals: Vector
    """Of the Bayesian bridge."""
    outcome: Vector
    """As it would be if every row had the average effect."""
    arm: Vector
    treatment_proxies: Matrix
    outcome_proxies: Matrix
    sampling: Sampling
    effective_rows: float
    spent: float

    @classmethod
    def of(cls, nuisance: Nuisance, bridge: Bridge) -> Self:
        sampling, rows, x = nuisance.sampling, nuisance.effective_rows, nuisance.study.covariates
        z, w = nuisance.treatment_proxies, nuisance.outcome_proxies
        outcome = bridge.residuals + Design(w, sampling, rows) @ bridge.slopes
        columns = [
            bridge.residuals,
            outcome + bridge.effect[0] * nuisance.surprise,
            nuisance.surprise,
        ]
        # Shrinkage leaves a little of each covariate behind, and many of them would add up.
        controls = x if x.shape[1] * _ROWS_PER_CONTROL <= rows else x[:, :0]
        partialled = linear_residuals(
            np.column_stack([*columns, z.linear, w.linear]), controls, sampling.weights
        )
        spent = bridge.leverage.mean() * rows + controls.shape[1] / 2
        of_z, of_w = np.split(partialled[:, 3:], [z.width], axis=1)
        residuals, outcome, arm = partialled.T[:3]
        return cls(residuals, outcome, arm, of_z, of_w, sampling, rows, spent)

    def solve(self, outcome: Vector, z: Matrix, w: Matrix) -> LinearBridge:
        return fit_linear_bridge(
            outcome, self.arm, z, w, self.sampling, self.effective_rows, self.spent
        )


def _one_more_event(study: Study) -> float:
    """The variance that an arm keeps though it has no events, after Agresti and Caffo."""
    if not study.is_binary:
        return 0.0
    sizes = [kish(study.sampling.weights[study.treatment == arm]) for arm in (False, True)]
    return float(np.sum(np.square(np.ptp(study.outcome) / np.array(sizes))))


def average_effects(
    nuisance: Nuisance, bridge: Bridge, partialled: Partialled, effects: Vector
) -> tuple[Average, Average]:
    """Over all rows, and over the user's treated ones. `effects` is the blend at each row.

    A linear bridge is fitted to the Bayesian one's residuals, and its robust set bounds the error
    in the level. The posterior adds the doubt about all that the linear bridge cannot see.
    """
    study, sampling, rows = nuisance.study, nuisance.sampling, nuisance.effective_rows
    confidence, contrast = partialled.solve(
        partialled.residuals, partialled.treatment_proxies, partialled.outcome_proxies
    )
    seen_shape = nuisance.by_covariates.weighted_sum(contrast * nuisance.surprise)
    seen_slopes = Design(nuisance.outcome_proxies, sampling, rows).weighted_sum(contrast)
    hidden = nuisance.proxy_contrasts

    # The hidden confounder may modify the effect, so that rows differ beyond their covariates.
    own_effects = effects + hidden @ bridge.slopes

    def over(is_member: Vector) -> Average:
        share = is_member / (sampling.weights @ is_member)
        shape = nuisance.by_covariates.weighted_sum(share)
        slopes = hidden.weighted_sum(share) if not is_member.all() else np.zeros(len(seen_slopes))
        through_proxies = float(slopes @ bridge.slopes)
        estimate = float(sampling.weights @ (share * effects)) + through_proxies
        # Where an arm is scarce the average is extrapolated, and shrinkage would bias it.
        extrapolated, unseen = shape - seen_shape, slopes - seen_slopes
        anchor = shape @ bridge.effect + through_proxies + extrapolated @ bridge.shrinkage
        from_slopes = unseen @ bridge.slope_covariance @ unseen
        variance = (
            extrapolated @ bridge.loose_covariance @ extrapolated
            + from_slopes
            + misjudgement(seen_slopes @ bridge.slopes / 2, from_slopes)
            + sampling.variance(share * (own_effects - estimate))
            + _one_more_event(study)
        )
        return Average(estimate, float(anchor), confidence, float(variance))

    is_treated = study.treatment == (study.features["treatment"][0].scale > 0)
    return over(np.ones(study.n_rows)), over(is_treated.astype(float))
