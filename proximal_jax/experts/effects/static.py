"""The library for a binary treatment's average effect."""

from dataclasses import replace

import numpy as np

from proximal_jax.experts.adjustment import Adjustment
from proximal_jax.experts.effects.model import Estimate, Mask, OutcomeModel
from proximal_jax.experts.shrinkage import Block
from proximal_jax.study.sampling import Vector

_BENT_BASELINE, _EFFECT = 1.0, 0.1
"""Typical variances, over the noise's."""
_PROPENSITY_FLOOR = 0.02
"""As a share of the arm's."""


def _inverse_propensity(adjustment: Adjustment, is_held: Mask) -> Vector:
    """Signed weights of the held rows. Over all rows, they average one in each arm."""
    arm, sampling = adjustment.study.treatment, adjustment.sampling
    share, chance = sampling.mean(arm), adjustment.logistic_propensity(~is_held)
    treated = arm / np.maximum(chance, _PROPENSITY_FLOOR * share)
    untreated = ~arm / np.maximum(1 - chance, _PROPENSITY_FLOOR * (1 - share))
    return (treated / sampling.mean(treated) - untreated / sampling.mean(untreated))[is_held]


def _with_spread(model: OutcomeModel, effects: Vector) -> Estimate:
    """The population's average differs from the table's, as far as effects vary."""
    found = model.estimate()
    spread = model.sampling.variance((effects - found.effect) / len(effects))
    return found._replace(standard_error=float(np.sqrt(found.standard_error**2 + spread)))


def consult(adjustment: Adjustment, *, randomised: bool) -> dict[str, Estimate]:
    """Effects are in the study's units."""
    study, features, sampling = adjustment.study, adjustment.features, adjustment.sampling
    arm, width = study.treatment - sampling.mean(study.treatment), study.covariates.shape[1]
    lines, bends = features[:, 1 : 1 + width], features[:, 1 + width :]
    linear = OutcomeModel(study.outcome, arm, lines, sampling, adjustment.effective_rows)

    of_effect: list[Block] = adjustment.basis.blocks("effect", _EFFECT, 1.0)[1:]
    of_baseline = adjustment.basis.blocks("baseline", _BENT_BASELINE, 1.0)[1 + width :]
    interaction = replace(
        linear, shrunk=lambda r: arm[r, None] * lines[r], blocks=(*of_effect[:width],)
    )
    spline = replace(
        linear,
        shrunk=lambda r: np.hstack([bends[r], arm[r, None] * features[r, 1:]]),
        blocks=(*of_baseline, *of_effect),
    )

    def effects(coefficients: np.ndarray, count: int = features.shape[1] - 1) -> Vector:
        return (
            coefficients[0] + features[:, 1 : 1 + count] @ coefficients[len(coefficients) - count :]
        )

    scores = spline.debiased(lambda fold: _inverse_propensity(adjustment, fold.is_held), effects)
    found = {
        "linear": linear.estimate(),
        "interaction": _with_spread(
            interaction, effects(interaction.fit.coefficients[:, 0], width)
        ),
        "spline": _with_spread(spline, effects(spline.fit.coefficients[:, 0])),
        "aipw": scores.average(),
        "null": linear.null(),
    }
    if randomised:
        found["design"] = replace(linear, controls=lines[:, :0]).estimate()
    elif 0.5 <= study.is_complete.mean() < 1:
        found["complete_rows"] = scores.average(study.is_complete)
    return found
