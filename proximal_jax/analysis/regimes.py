"""Regime queries: the best split, held against a calibrated threshold."""

from dataclasses import replace

from proximal_jax.analysis.result import Regime, Result, admitted
from proximal_jax.contract.overlap import crowding
from proximal_jax.contract.status import Objection, Status
from proximal_jax.experts.regime import Split, best_split
from proximal_jax.router.regimes import critical_evidence
from proximal_jax.study.regime import RegimeStudy

_NO_CUT = Objection(
    Status.UNSUPPORTED,
    "No candidate can be cut so that each side has ten rows, and a tenth of all rows.",
    "Name a candidate that varies more evenly.",
)


def _described(study: RegimeStudy, split: Split) -> Regime:
    slopes = [*dict.fromkeys(study.name(column) for column in split.changes if column >= 0)]
    kind = "variance" if split.is_in_variance else "slopes" if slopes else "intercept"
    boundary = study.boundary(split.column, split.threshold)
    return Regime(True, study.name(split.column), boundary, kind, slopes)


def answer_regime(study: RegimeStudy, result: Result) -> Result:
    admitted(result, crowding(*study.covariates.shape))
    critical = critical_evidence()
    split = best_split(study.covariates, study.outcome, study.candidates, critical)
    admitted(result, None if split else _NO_CUT)
    assert split
    return replace(
        result,
        regime=_described(study, split) if split.evidence > critical else Regime(False),
        diagnostics={"evidence": split.evidence, "critical_evidence": critical},
    )
