"""A static or spillover study that passed the support gates, with every expert's estimate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from proximal_jax.analysis.result import Result, admitted
from proximal_jax.contract import exposure
from proximal_jax.contract.overlap import Overlap, crowding, scarcity
from proximal_jax.contract.support import table_cautions
from proximal_jax.experts.adjustment import Adjustment
from proximal_jax.experts.effects import spillover, static
from proximal_jax.experts.effects.model import Estimate
from proximal_jax.experts.search import linear_residuals
from proximal_jax.router.learned.brief import Brief, gather_opinions, sample_cells, write_brief
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Vector
from proximal_jax.study.spillover import SpilloverStudy
from proximal_jax.study.study import Study

_REFERENCE = "spline"
_MOST_MISSING = 0.125
FLEXIBLE = {"static": "aipw", "spillover": "spline"}
"""The expert whose own interval holds whatever the mechanism's shape."""


def _sized(result: Result, study: Study, *, randomised: bool) -> Result:
    cautions = [*table_cautions(study)]
    if not randomised and (count := np.count_nonzero(~study.is_complete)):
        cautions.append(
            f"{count:,} of {study.n_rows:,} rows lack a covariate, which still confounds them."
        )
    result = admitted(replace(result, cautions=(*cautions,)), scarcity(study))
    return admitted(result, crowding(*study.covariates.shape))


def _overlapping(result: Result, overlap: Overlap) -> Result:
    result = admitted(replace(result, diagnostics=overlap.diagnostics()), overlap.objection())
    return replace(result, cautions=(*result.cautions, *overlap.cautions()))


@dataclass(frozen=True)
class Hearing:
    result: Result
    """As the gates left it."""
    study: Study
    estimates: dict[str, Estimate]
    unit: float
    """Multiply an estimate by this, which may be negative, to get the user's."""
    focus: Vector
    """The treatment or the exposure. The effect is of moving it from 0 to 1."""
    controls: Matrix
    is_randomised: bool
    neighbours: csr_array | None = None
    is_fraction: bool = True

    @classmethod
    def of_static(cls, study: Study, result: Result, *, randomised: bool) -> Self:
        result = _sized(result, study, randomised=randomised)
        adjustment = Adjustment.fit(study)
        return cls(
            _overlapping(result, Overlap.for_weighting(adjustment)),
            study,
            static.consult(adjustment, randomised=randomised),
            study.effect_unit,
            study.treatment.astype(float),
            study.covariates,
            randomised,
        )

    @classmethod
    def of_spillover(cls, linked: SpilloverStudy, result: Result, *, randomised: bool) -> Self:
        study = linked.units
        result = admitted(_sized(result, study, randomised=randomised), exposure.absence(linked))
        result = _overlapping(result, exposure.measure_overlap(linked))
        return cls(
            replace(result, diagnostics=result.diagnostics | {"contrast": [*linked.contrast]}),
            study,
            spillover.consult(linked, randomised=randomised),
            study.features["outcome"][0].scale,
            linked.exposure,
            linked.controls,
            randomised,
            linked.neighbours,
            linked.is_fraction,
        )

    @property
    def sign(self) -> float:
        """The router sees the focus in whichever direction makes the reference effect positive."""
        return -1.0 if self.estimates[_REFERENCE].effect < 0 else 1.0

    @cached_property
    def _covariates(self) -> Matrix:
        """With NaN where the mean stands in for a missing value."""
        x = self.study.covariates
        return np.where((np.abs(x) < 1e-9) & ~self.study.is_complete[:, None], np.nan, x)

    @property
    def _missing_share(self) -> float:
        return float(np.isnan(self._covariates).mean(axis=0).max(initial=0))

    @property
    def oddities(self) -> dict[str, bool]:
        """Whether the table has each of the traits that the router was never shown."""
        study, is_linked = self.study, self.neighbours is not None
        return {
            "a two-valued outcome": study.is_binary,
            "clusters or weights": not (is_linked or study.sampling.is_simple),
            "an exposure other than a fraction": not self.is_fraction,
            "a covariate that is often missing": self._missing_share > _MOST_MISSING,
        }

    def brief(self) -> Brief:
        study, focus, x = self.study, self.sign * (2 * self.focus - 1), self._covariates
        residuals = linear_residuals(study.outcome, self.controls, study.sampling.weights)
        roles, misfit = {"treatment": focus}, 0.0
        if self.neighbours is not None:
            roles = {"treatment": 2.0 * study.treatment - 1, "exposure": focus}
            misfit = spillover.lack_of_fit(self.focus, self.controls, study.outcome)
        columns = {"outcome": study.outcome, "residual": residuals / (residuals.std() + 1e-6)}
        by_relevance = np.argsort(-np.abs(study.outcome @ study.covariates).round(6), kind="stable")
        facts = {
            "log_rows": np.log(study.n_rows),
            "log_columns": np.log1p(x.shape[1]),
            "randomised": self.is_randomised,
            "lopsided_share": self.result.diagnostics["lopsided_share"],
            "imbalance": abs(focus.mean()),
            "spread": focus.std(),
            "missing_share": self._missing_share,
        }
        return write_brief(
            self.result.query,
            facts,
            sample_cells(columns | roles | {"covariate": x[:, by_relevance]}, self.neighbours),
            gather_opinions(self.estimates, _REFERENCE, self.sign),
            lack_of_fit=misfit,
        )
