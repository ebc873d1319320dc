"""Static and spillover queries: from the experts' estimates to an answer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from proximal_jax.analysis.hearing import FLEXIBLE, Hearing
from proximal_jax.analysis.result import AverageEffect, Opinion, Result
from proximal_jax.analysis.routing import Ruling, ask_router, with_router_facts
from proximal_jax.router.learned.brief import EXPERTS
from proximal_jax.router.learned.standards import LEVELS, Band


class _Answer(NamedTuple):
    """In the study's units."""

    points: list[float]
    """The estimate, between its bounds."""
    kind: str
    weights: dict[str, float]


def _flexible(hearing: Hearing, level: float) -> _Answer:
    estimates, chosen = hearing.estimates, FLEXIBLE[hearing.result.query]
    # A confounder's missing values still confound, which the complete rows allow for.
    effects, errors, _ = np.array(
        [estimates[chosen], estimates.get("complete_rows", estimates[chosen])]
    ).T
    reach = hearing.study.sampling.critical_value(level) * errors
    points = [min(effects - reach), effects[0], max(effects + reach)]
    return _Answer(points, "confidence", {chosen: 1.0})


def _routed(hearing: Hearing, ruling: Ruling, level: float) -> _Answer:
    brief, verdict, stratum = ruling
    assert stratum.radii
    low, high, scale = Band.of(brief, verdict)
    reach = stratum.radii[LEVELS.index(level)] * scale
    points = [hearing.sign * float(x) for x in (low - reach, verdict.estimate, high + reach)]
    weights = dict(zip(EXPERTS, verdict.weights.tolist(), strict=True))
    return _Answer(points, "conformal", weights)


def answer_effect(hearing: Hearing, level: float = 0.95) -> Result:
    study, unit = hearing.study, hearing.unit
    result, ruling = ask_router(
        hearing.result, study.covariates.shape[1], hearing.oddities, hearing.brief
    )
    if ruling:
        points, kind, weights = _routed(hearing, ruling, level)
        result = with_router_facts(
            result,
            compiled=hearing.sign * unit * float(ruling.verdict.compiled),
            correction=hearing.sign * unit * float(ruling.verdict.correction),
            gate=float(ruling.verdict.gate),
        )
    else:
        points, kind, weights = _flexible(hearing, level)
    limit = np.ptp(study.outcome) if study.is_binary else np.inf
    lower, estimate, upper = np.sort(unit * np.clip(points, -limit, limit)).tolist()
    found, is_causal = AverageEffect(estimate, lower, upper, kind), result.claim == "interventional"
    return replace(
        result,
        ate=found if is_causal and result.query == "static" else None,
        spillover=found if is_causal and result.query == "spillover" else None,
        association=None if is_causal else found,
        experts={
            name: Opinion(
                float(effect * unit) + 0.0, weights.get(name, 0.0), 0.0, float(error * abs(unit))
            )
            for name, (effect, error, _) in hearing.estimates.items()
        },
    )
