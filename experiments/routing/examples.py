"""One simulated question as the router's brief, with the labels that only training sees."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from experiments.calibration.records import stream_case
from experiments.configuration import read_config
from experiments.designs.worlds import Question, world_case
from experiments.pretraining.config import PretrainingConfig
from prior import PriorConfig
from prior.worlds.sampler import Stream
from prior.worlds.world import Truth
from proximal_jax.analysis.estimator import admit
from proximal_jax.analysis.gated import check_support
from proximal_jax.analysis.hearing import FLEXIBLE, Hearing
from proximal_jax.analysis.pipeline import consult
from proximal_jax.analysis.questions import hear
from proximal_jax.analysis.regimes import LEADING, regime_brief
from proximal_jax.analysis.result import Refusal
from proximal_jax.contract.queries import RegimeQuery
from proximal_jax.experts.effects.model import Estimate
from proximal_jax.experts.proximal.panel import ANCHOR
from proximal_jax.experts.regime import search_splits
from proximal_jax.router.blend import blend
from proximal_jax.router.calibration import read_calibration
from proximal_jax.router.learned.brief import (
    KINDS,
    MECHANISMS,
    Brief,
    gather_opinions,
    sample_cells,
    write_brief,
)
from proximal_jax.study.regime import build_regime_study
from proximal_jax.study.study import build_study

PROXIMAL = "proximal/mixed"
_MECHANISMS = {
    "linear": ("static/linear", "spillover/linear", "spillover/faint"),
    "curved": ("static/nonlinear", "static/randomised", "regime/smooth"),
    "threshold": ("spillover/threshold", "regime/strong", "regime/weak"),
    "null": ("spillover/null", "regime/null"),
}
Label = Any
"""A number or, in a bank, an array of them."""


class Labels(NamedTuple):
    """Effects and cuts are in the brief's units."""

    effect: Label = 0.0
    unit: Label = 1.0
    """Turns an error into the simulator's units."""
    incumbent: Label = 0.0
    """The estimate that the product gives without the router."""
    degrees_of_freedom: Label = np.inf
    mechanism: Label = MECHANISMS.index("other")
    split_column: Label = -1
    cut: Label = 0.0
    kind: Label = 0


class Example(NamedTuple):
    brief: Brief
    labels: Labels


def mechanism_of(scenario: str) -> int:
    return MECHANISMS.index(next((n for n, x in _MECHANISMS.items() if scenario in x), "other"))


def effect_example(hearing: Hearing, effect: float) -> Example:
    labels = Labels(
        hearing.sign * effect / hearing.unit,
        abs(hearing.unit),
        hearing.sign * hearing.estimates[FLEXIBLE[hearing.result.query]].effect,
        hearing.study.sampling.degrees_of_freedom,
    )
    return Example(hearing.brief(), labels)


def regime_example(question: Question, truth: Truth, scenario: str) -> Example:
    assert isinstance(question.query, RegimeQuery)
    study = build_regime_study(question.table, question.query)
    brief = regime_brief(study, search_splits(study.covariates, study.outcome, study.candidates))
    if truth.split_column < 0:
        return Example(brief, Labels())
    place = [study.name(j) for j in study.candidates].index(f"x{truth.split_column}")
    *_, centre, scale = study.coding.features[study.candidates[place]]
    kind = scenario.removeprefix("regime/")
    labels = Labels(
        split_column=LEADING + place,
        cut=(float(truth.threshold) - centre) / scale,
        kind=KINDS.index(kind if kind in KINDS else "slopes"),
    )
    return Example(brief, labels)


@cache
def _proximal_prior() -> PriorConfig:
    return read_config(PretrainingConfig, "compact").prior


def _proximal_example(stream: Stream, seed: int, units: tuple[int, int]) -> Example | None:
    n_rows = round(units[0] * (units[1] / units[0]) ** np.random.default_rng(seed).random())
    case, calibration = stream_case(_proximal_prior(), stream, seed, n_rows), read_calibration()
    try:
        study = build_study(None, **case.roles)
        nuisance, result = check_support(study, admit(study, "default"))
    except ValueError:  # A short table may lack an arm, or any variation in a role.
        return None
    bridge, opinions, second_moments, _ = consult(nuisance, result, calibration)
    blended = blend(calibration.rule, opinions, bridge, second_moments, nuisance.effective_rows)
    error = np.sqrt(bridge.covariance[0, 0] + bridge.level_variance)
    estimates = {
        name: Estimate(x[0], error, bridge.residuals.var()) for name, x in opinions.items()
    }
    sign = np.copysign(1, bridge.effect[0])
    columns = {
        "outcome": study.outcome,
        "residual": bridge.residuals / bridge.residuals.std(),
        "treatment": sign * (2.0 * study.treatment - 1),
        "treatment_proxy": study.treatment_proxies[:, :3],
        "outcome_proxy": study.outcome_proxies[:, :3],
        "covariate": study.covariates,
    }
    facts = {
        "log_rows": np.log(n_rows),
        "log_columns": np.log1p(study.covariates.shape[1]),
        "lopsided_share": result.diagnostics["lopsided_share"],
        "imbalance": abs(columns["treatment"].mean()),
        "spread": max(result.diagnostics["canonical_correlations"], default=0),
    }
    opinions_ = gather_opinions(estimates, ANCHOR, sign)
    labels = Labels(sign * case.cate.mean() / study.effect_unit, 1.0, sign * blended.effect[0])
    return Example(write_brief("proximal", facts, sample_cells(columns), opinions_), labels)


def make_example(
    stream: Stream, scenario: str, seed: int, units: tuple[int, int]
) -> Example | None:
    """None where a gate refuses, since the router never hears such a question."""
    if scenario == PROXIMAL:
        return _proximal_example(stream, seed, units)
    question, truth = world_case(stream, scenario, seed, units)
    table, query, declared = question
    if isinstance(query, RegimeQuery):
        brief, labels = regime_example(question, truth, scenario)
    else:
        try:
            brief, labels = effect_example(hear(table, query, declared), float(truth.effect))
        except Refusal:
            return None
    return Example(brief, labels._replace(mechanism=mechanism_of(scenario)))
