"""From a study that passed the gates to its result: experts, blend and intervals."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from proximal_jax.analysis import sensitivity
from proximal_jax.analysis.averages import Average, Partialled, average_effects
from proximal_jax.analysis.curve import Curve, Extent
from proximal_jax.analysis.heterogeneity import Scores, constant_effect_p
from proximal_jax.analysis.result import Opinion, Result
from proximal_jax.contract.support import LEVEL
from proximal_jax.experts.basis import Basis
from proximal_jax.experts.proximal.bridge import Bridge, Coefficients, fit_bridge
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.experts.proximal.panel import LEVEL_EXPERTS, as_opinion, classical_opinions
from proximal_jax.router.blend import Blend, blend
from proximal_jax.router.calibration import Calibration, read_calibration, variance_parts
from proximal_jax.study.coding import Matrix

_DISAGREEMENT = 3.0
_INTRICATE = 15


@dataclass(frozen=True)
class Answer:
    """All that a fitted model knows, in the study's units."""

    curve: Curve
    extent: Extent
    average: Average
    treated_average: Average
    scores: Scores | None
    """The only part that holds rows of the table."""


class Consultation(NamedTuple):
    bridge: Bridge
    opinions: dict[str, Coefficients]
    second_moments: Matrix
    """Of the basis, over the table's rows."""
    notes: tuple[str, ...]


def _network_opinion(
    nuisance: Nuisance, result: Result, calibration: Calibration
) -> Coefficients | str:
    """Or why the network steps aside."""
    study, most = nuisance.study, calibration.network_range
    proxies = max(study.treatment_proxies.shape[1], study.outcome_proxies.shape[1])
    sizes = {"rows": study.n_rows, "covariates": study.covariates.shape[1], "proxies": proxies}
    if beyond := [f"{most[name]:,} {name}" for name in sizes if sizes[name] > most[name]]:
        return f"it was validated on up to {' and '.join(beyond)}"
    if not study.sampling.is_simple:
        return "it takes no clusters or weights"
    # Importing JAX would take longer than all the rest of a fit that does not need it.
    from proximal_jax.analysis.proximal_fm import trained_weights
    from proximal_jax.experts.proximal.network import NetworkExpert

    weights = trained_weights(None, result)
    if weights.sha256 != calibration.weights_sha256:
        return "the blend was calibrated on other weights"
    try:
        expert = NetworkExpert(replace(study, modifiers=None), weights, few_queries=True)
    except FloatingPointError:
        return "its 32-bit arithmetic failed on this table"
    return as_opinion(nuisance, expert.row_effects)


def consult(nuisance: Nuisance, result: Result, calibration: Calibration) -> Consultation:
    bridge = fit_bridge(nuisance)
    opinions, notes = classical_opinions(nuisance, bridge), []
    network = _network_opinion(nuisance, result, calibration)
    if isinstance(network, str):
        notes.append(f"The network stepped aside, as {network}. The classical experts answered.")
    else:
        opinions["network"] = network
    return Consultation(
        bridge, opinions, nuisance.by_covariates.gram / nuisance.effective_rows, tuple(notes)
    )


def _cautions(basis: Basis, blended: Blend, average: Average) -> list[str]:
    found, confidence = [], average.confidence
    distance = blended.distances.level[LEVEL_EXPERTS.index("doubly_robust")]
    if _DISAGREEMENT**2 < distance < np.inf:
        found.append(
            f"The two bridge estimators differ by {np.sqrt(distance):.1f} standard errors. One of "
            "their models fits poorly, or the proxies are too weak for the doubly robust one."
        )
    if (p := confidence.over_identification_p) is not None and p < LEVEL:
        found.append(
            "The treatment proxies disagree about the bridge (over-identification p = "
            f"{p:.2g}). One may affect the outcome directly, or the "
            "outcome proxies may miss part of the confounder."
        )
    if confidence.spare < 0:
        found.append(
            "The outcome proxies differ between the arms in more ways than the treatment proxies "
            "can account for, so the interval is unbounded. Name another treatment proxy."
        )
    elif average.is_unbounded(0.95):
        found.append(
            "The proxies are too weak to bound the average effect at 95%. The conditional effects' "
            "intervals then rest on the prior, and may be far too narrow."
        )
    if (count := len(basis.found)) >= _INTRICATE:
        found.append(
            f"The covariates act in intricate ways: {count} steps and interactions were found. "
            "Any that were missed still confound, and the intervals do not allow for that."
        )
    return found


def estimate(nuisance: Nuisance, result: Result) -> tuple[Result, Answer]:
    study, rows, calibration = nuisance.study, nuisance.effective_rows, read_calibration()
    bridge, opinions, second_moments, notes = consult(nuisance, result, calibration)
    blended = blend(calibration.rule, opinions, bridge, second_moments, rows)

    limit = float(np.ptp(study.outcome)) if study.is_binary else np.inf
    weights, tails = calibration.widths_at(rows, "network" in opinions)
    covariance = np.tensordot(weights, variance_parts(bridge, second_moments), 1)
    curve = Curve(
        nuisance.basis,
        blended.effect,
        covariance,
        min(tails, study.sampling.degrees_of_freedom),
        limit,
    )
    modifiers = study.covariates if study.modifiers is None else study.modifiers
    if study.modifiers is not None:
        curve = curve.given(modifiers, nuisance.features, study.sampling, rows)

    partialled, scores = Partialled.of(nuisance, bridge), Scores.of(nuisance, bridge)
    effects = np.clip(nuisance.features @ blended.effect, -limit, limit)
    average, treated_average = (
        replace(found, limit=limit, irrelevance_p=result.diagnostics["association_p"] / LEVEL)
        for found in average_effects(nuisance, bridge, partialled, effects)
    )
    unit = study.effect_unit
    diagnostics = {
        "over_identification_p": average.confidence.over_identification_p,
        "constant_effect_p": constant_effect_p(nuisance, bridge, modifiers),
        "calibration_sha256": calibration.sha256,
        "erasing_effects": sensitivity.erasing_effects(study, partialled, average.estimate),
    }
    result = replace(
        result,
        ate=average.at(0.95, unit),
        att=treated_average.at(0.95, unit),
        experts={
            name: Opinion(
                float(opinion[0] * unit),
                blended.level_weights[name],
                blended.shape_weights.get(name, 0.0),
            )
            for name, opinion in opinions.items()
        },
        sensitivity=sensitivity.alternatives(study, partialled, limit),
        diagnostics=result.diagnostics | diagnostics,
        cautions=(*result.cautions, *_cautions(nuisance.basis, blended, average)),
        reductions=notes,
    )
    return result, Answer(curve, Extent.of(modifiers), average, treated_average, scores)
