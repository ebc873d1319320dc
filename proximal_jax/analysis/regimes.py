"""Regime queries: the evidence for a split, held against a calibrated threshold."""

from dataclasses import replace

import numpy as np

from proximal_jax.analysis.result import Regime, Result, admitted
from proximal_jax.analysis.routing import Ruling, ask_router
from proximal_jax.contract.overlap import crowding
from proximal_jax.contract.status import Objection, Status
from proximal_jax.experts.effects.model import Estimate
from proximal_jax.experts.regime import Search, Split, search_splits, variance_split
from proximal_jax.router.learned.brief import (
    CLUES,
    COLUMNS,
    Brief,
    gather_opinions,
    sample_cells,
    write_brief,
)
from proximal_jax.router.learned.standards import read_standards
from proximal_jax.study.regime import RegimeStudy

LEADING = 2
"""In a brief, the outcome and its residual come before the candidates."""
_SOME_EVIDENCE = 2.0
"""The decoder may not report a split that BIC finds no sign of."""
_NO_CUT = Objection(
    Status.UNSUPPORTED,
    "No candidate can be cut so that each side has ten rows, and a tenth of all rows.",
    "Name a candidate that varies more evenly.",
)


def regime_brief(study: RegimeStudy, search: Search) -> Brief:
    (splits, gains, residuals), y, candidates = search, study.outcome, study.candidates
    clues = np.zeros((LEADING + len(candidates), len(CLUES)))
    clues[LEADING:, :3] = np.vstack([np.ones(len(candidates)), len(y) * gains.clip(0)]).T
    for split in reversed(splits):
        found = [1, split.evidence, split.threshold, len(split.changes)]
        clues[LEADING + candidates.index(split.column), 3:] = found
    cells = {
        "outcome": y,
        "residual": residuals / (residuals.std() + 1e-6),
        "covariate": study.covariates[:, candidates],
    }
    facts = {"log_rows": np.log(len(y)), "log_columns": np.log1p(study.covariates.shape[1])}
    opinions = gather_opinions({"null": Estimate(0.0, 1.0, residuals.var())}, "null", 1)
    return write_brief("regime", facts, sample_cells(cells), opinions, clues)


def _described(study: RegimeStudy, split: Split) -> Regime:
    slopes = sorted({study.name(column) for column in split.changes if column >= 0})
    kind = "variance" if split.is_in_variance else "slopes" if slopes else "intercept"
    boundary = study.boundary(split.column, split.threshold)
    return Regime(
        True, study.name(split.column), boundary, kind, slopes, study.is_level(split.column)
    )


def _decoded(study: RegimeStudy, search: Search, ruling: Ruling) -> Split:
    """The decoder says whether and along what. The search says where and how."""
    change, splits = ruling.verdict.change, search.splits
    column = study.candidates[int(change.log_columns.argmax()) - LEADING]
    if all(split.column != column for split in splits):
        splits = search_splits(study.covariates, study.outcome, [column]).splits or splits
    best = max(splits, key=lambda split: (split.column == column, split.evidence))
    return best._replace(evidence=float(change.logit))


def answer_regime(study: RegimeStudy, result: Result) -> Result:
    x, y, candidates = study.covariates, study.outcome, study.candidates
    admitted(result, crowding(*x.shape))
    search = search_splits(x, y, candidates)
    admitted(result, None if search.splits else _NO_CUT)
    oddities = {
        "a two-valued outcome": len(np.unique(y)) == 2,
        f"more than {COLUMNS - LEADING} candidates": LEADING + len(candidates) > COLUMNS,
    }
    result, ruling = ask_router(result, x.shape[1], oddities, lambda: regime_brief(study, search))
    split, critical = search.splits[0], (of_bic := read_standards().critical_evidence)
    if ruling and ruling.stratum.critical is not None and split.evidence > _SOME_EVIDENCE:
        split, critical = _decoded(study, search, ruling), ruling.stratum.critical
    if split.evidence <= critical:
        in_variance = variance_split(x, y, candidates, search.residuals)
        if in_variance and in_variance.evidence > of_bic:
            split, critical = in_variance, of_bic
    return replace(
        result,
        regime=_described(study, split) if split.evidence > critical else Regime(False),
        diagnostics=result.diagnostics
        | {"evidence": split.evidence, "critical_evidence": critical},
    )
