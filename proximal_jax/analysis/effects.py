"""Static and spillover queries: from a study, through the support gates, to an answer."""

from dataclasses import replace

import numpy as np

from proximal_jax.analysis.result import AverageEffect, Opinion, Result, admitted
from proximal_jax.contract import exposure
from proximal_jax.contract.overlap import Overlap, crowding, scarcity
from proximal_jax.contract.support import table_cautions
from proximal_jax.experts.adjustment import Adjustment
from proximal_jax.experts.effects import spillover, static
from proximal_jax.experts.effects.model import Estimate
from proximal_jax.study.spillover import SpilloverStudy
from proximal_jax.study.study import Study

_LEVEL = 0.95


def _sized(result: Result, study: Study, *, randomised: bool) -> Result:
    cautions = [*table_cautions(study)]
    if not randomised and (count := np.count_nonzero(~study.is_complete)):
        cautions.append(
            f"{count:,} of {study.n_rows:,} rows lack a covariate, which still confounds them."
        )
    result = admitted(replace(result, cautions=(*cautions,)), scarcity(study))
    return admitted(result, crowding(*study.covariates.shape))


def _overlapping(result: Result, overlap: Overlap) -> Result:
    diagnostics = {"lopsided_share": overlap.lopsided_share}
    result = admitted(replace(result, diagnostics=diagnostics), overlap.objection())
    return replace(result, cautions=(*result.cautions, *overlap.cautions()))


def _answer(
    result: Result, study: Study, estimates: dict[str, Estimate], chosen: str, unit: float
) -> Result:
    """The flexible expert's, since its own interval holds whatever the mechanism's shape."""
    # A confounder's missing values still confound, which the complete rows allow for.
    effects, errors, _ = np.array(
        [estimates[chosen], estimates.get("complete_rows", estimates[chosen])]
    ).T
    reach = study.sampling.critical_value(_LEVEL) * errors
    limit = np.ptp(study.outcome) if study.is_binary else np.inf
    points = np.clip([min(effects - reach), effects[0], max(effects + reach)], -limit, limit)
    lower, estimate, upper = np.sort(unit * points).tolist()
    found = AverageEffect(estimate, lower, upper, "confidence")
    is_causal = result.claim == "interventional"
    return replace(
        result,
        ate=found if is_causal and result.query == "static" else None,
        spillover=found if is_causal and result.query == "spillover" else None,
        association=None if is_causal else found,
        experts={
            name: Opinion(e.effect * unit + 0.0, float(name == chosen), 0.0)
            for name, e in estimates.items()
        },
    )


def answer_static(study: Study, result: Result, *, randomised: bool) -> Result:
    result = _sized(result, study, randomised=randomised)
    adjustment = Adjustment.fit(study)
    result = _overlapping(result, Overlap.for_weighting(adjustment))
    return _answer(
        result, study, static.consult(adjustment, randomised=randomised), "aipw", study.effect_unit
    )


def answer_spillover(study: SpilloverStudy, result: Result, *, randomised: bool) -> Result:
    result = admitted(_sized(result, study.units, randomised=randomised), exposure.absence(study))
    result = _overlapping(result, exposure.measure_overlap(study))
    result = replace(result, diagnostics=result.diagnostics | {"contrast": [*study.contrast]})
    [outcome] = study.units.features["outcome"]
    return _answer(
        result,
        study.units,
        spillover.consult(study, randomised=randomised),
        "spline",
        outcome.scale,
    )
