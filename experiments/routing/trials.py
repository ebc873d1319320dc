"""The product's answers to simulated questions, beside the truth."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from baselines.average_effects import COMPARATORS
from baselines.one_split import one_split
from experiments.designs.worlds import PAPER_UNITS, Question, world_case
from experiments.routing.banks import stacked
from experiments.routing.examples import Example, effect_example
from prior.worlds.sampler import Stream
from proximal_jax import RegimeQuery, SpilloverQuery, StaticQuery, analyze
from proximal_jax.analysis.effects import answer_effect
from proximal_jax.analysis.hearing import FLEXIBLE
from proximal_jax.analysis.questions import hear
from proximal_jax.analysis.result import Refusal
from proximal_jax.experts.regime import search_splits
from proximal_jax.router.learned.brief import KINDS
from proximal_jax.router.learned.standards import read_standards
from proximal_jax.study.regime import build_regime_study
from proximal_jax.study.spillover import build_spillover_study
from proximal_jax.study.study import build_study

PRODUCT = "analyze"
Cases = Iterable[tuple[Question, float]]


class Trials(NamedTuple):
    """One row for each question that was answered."""

    examples: Example
    product: pd.DataFrame
    comparators: pd.DataFrame
    """Absolute errors."""
    refused: float


def effect_cases(
    stream: Stream, scenario: str, count: int, units: tuple[int, int] = PAPER_UNITS
) -> Iterator[tuple[Question, float]]:
    for seed in range(count):
        question, truth = world_case(stream, scenario, seed, units)
        yield question, float(truth.effect)


def try_effects(cases: Cases, level: float, *, compare: bool = False) -> Trials:
    examples, answers, compared, refusals = [], [], [], 0
    for (table, query, declared), truth in cases:
        assert not isinstance(query, RegimeQuery)
        try:
            hearing = hear(table, query, declared)
        except Refusal:
            refusals += 1
            continue
        result = answer_effect(hearing, level)
        found, flexible = result.effect, result.experts[FLEXIBLE[result.query]]
        assert found and found.lower is not None and found.upper is not None
        examples.append(effect_example(hearing, truth))
        answers.append(
            {
                "MAE": abs(found.estimate - truth),
                "Flexible expert's MAE": abs(flexible.estimate - truth),
                "Coverage": found.lower <= truth <= found.upper,
                "Width": found.upper - found.lower,
                "Flagged": result.diagnostics.get("router", {}).get("is_mismatched", False),
            }
        )
        columns = (hearing.focus, hearing.controls, hearing.study.outcome)
        methods = COMPARATORS if compare else {}
        compared.append(
            {name: abs(f(*columns) * hearing.unit - truth) for name, f in methods.items()}
        )
    refused = refusals / (refusals + len(answers))
    return Trials(stacked(examples), pd.DataFrame(answers), pd.DataFrame(compared), refused)


def describe_trials(trials: Trials) -> dict[str, float]:
    return {"Refused": trials.refused, **trials.product.mean()}


def try_regimes(
    stream: Stream, scenario: str, count: int, units: tuple[int, int] = PAPER_UNITS
) -> dict[str, float]:
    """The share of tables in which each method names the right variable, or rightly none.

    Where the product names it, its threshold and its kind of change are scored too.
    """
    rows = []
    for seed in range(count):
        (table, query, _), truth = world_case(stream, scenario, seed, units)
        assert isinstance(query, RegimeQuery)
        study, found = build_regime_study(table, query), analyze(table, query).regime
        best = search_splits(study.covariates, study.outcome, study.candidates).splits[0]
        is_split = best.evidence > read_standards().critical_evidence
        named = {
            PRODUCT: found and found.variable,
            "BIC rule alone": study.name(best.column) if is_split else None,
            "One-split baseline": one_split(study),
        }
        variable = f"x{truth.split_column}" if truth.split_column >= 0 else None
        row: dict[str, float] = {name: answer == variable for name, answer in named.items()}
        if found and variable and row[PRODUCT] and isinstance(found.threshold, float):
            column, cuts = table[variable].dropna(), (found.threshold, float(truth.threshold))
            row["Rows on the wrong side"] = np.mean((column > cuts[0]) != (column > cuts[1]))
            row["Right kind"] = found.kind == (
                kind if (kind := scenario.split("/")[1]) in KINDS else "slopes"
            )
        rows.append(row)
    return pd.DataFrame(rows, dtype=float).mean().to_dict()


def try_stress(stream: Stream, scenario: str, count: int) -> dict[str, float]:
    """What the gates refuse, and how wrong a regression that always answers would be."""
    rows = []
    for (table, query, declared), truth in effect_cases(stream, scenario, count):
        assert not isinstance(query, RegimeQuery)
        status = analyze(table, query, declared).status
        rows.append(
            {"Refused": status != "answer", "Regression's MAE": abs(_slope(table, query) - truth)}
        )
    return pd.DataFrame(rows).mean().to_dict()


def _slope(table: pd.DataFrame, query: StaticQuery | SpilloverQuery) -> float:
    if isinstance(query, SpilloverQuery):
        linked = build_spillover_study(table, query)
        study, focus, controls = linked.units, linked.exposure, linked.controls
        unit = study.features["outcome"][0].scale
    else:
        roles = {role: getattr(query, role) for role in ("treatment", "outcome", "covariates")}
        study = build_study(table, **roles, needs_proxies=False)
        focus, controls, unit = study.treatment, study.covariates, study.effect_unit
    design = np.column_stack([focus, np.ones(len(focus)), controls])
    return float(unit * np.linalg.lstsq(design, study.outcome)[0][0])
