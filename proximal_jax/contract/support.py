"""Whether a table's own rows can support a proximal answer: overlap, and proxies that agree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from proximal_jax.contract.overlap import Overlap
from proximal_jax.contract.status import Objection, Status
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.experts.proximal.proxies import Proxies
from proximal_jax.experts.proximal.robust import rank_p_values, whiten
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study

LEVEL = 0.05
_NONLINEAR_SHARE = 0.1
"""Of the test's level. The rest is for linear association."""
_WEAK_STRENGTH = 10.0
_ROWS_PER_PROXY = 5
_FEW_EVENTS = 5
_STRAY_SDS, _STRAY_SHARE = 7.0, 0.5


class Support(NamedTuple):
    lopsided_share: float
    """Of rows whose odds of treatment are over 50 times above or below the table's."""
    association_p: float
    """That the two sets of proxies are unrelated, given the treatment and the covariates."""
    canonical_correlations: list[float]
    proxy_rank: int
    """How many of those correlations are distinguishable from zero."""
    strength: float
    """The Cragg-Donald F statistic of those that are."""
    effective_rows: float

    @property
    def _overlap(self) -> Overlap:
        return Overlap(self.lopsided_share, self.effective_rows)

    def objection(self) -> Objection | None:
        if objection := self._overlap.objection():
            return objection
        if self.association_p > LEVEL:
            return Objection(
                Status.UNSUPPORTED,
                "Given the treatment and the covariates, the treatment proxies show no association "
                f"with the outcome proxies (p = {self.association_p:.2f}, tested at {LEVEL:g}), so "
                "nothing shows that they reflect one hidden confounder.",
                "Name proxies that are more strongly tied to the confounder, or bring more rows.",
            )
        return None

    def cautions(self) -> list[str]:
        found = self._overlap.cautions()
        shared = len(self.canonical_correlations)
        if self.proxy_rank < shared:
            found.append(
                f"The two sets of proxies clearly share {max(self.proxy_rank, 1)} of {shared} "
                "possible dimensions. The rest are taken to be redundant. If they faintly reflect "
                "a further confounder, the intervals are too narrow."
            )
        if self.strength < _WEAK_STRENGTH:
            found.append(
                f"The proxies are weak (Cragg-Donald F = {self.strength:.1f}), so the estimates "
                "lean towards plain regression. Rely on the average effect's interval."
            )
        return found


def _association_p(z: np.ndarray, w: np.ndarray, nuisance: Nuisance) -> float:
    """Pillai's trace, scaled by its sandwich variance so that clusters and weights count."""
    observed = expected = 0.0
    for column in z.T:
        totals = nuisance.sampling.totals(column[:, None] * w)
        observed, expected = (
            observed + np.sum(totals.sum(axis=0) ** 2),
            expected + np.sum(totals**2),
        )
    count = z.shape[1] * w.shape[1]
    return float(chdtrc(count, count * observed / expected)) if expected else 1.0


def size_objection(study: Study) -> Objection | None:
    proxies = study.treatment_proxies.shape[1] + study.outcome_proxies.shape[1]
    if study.n_rows < _ROWS_PER_PROXY * proxies:
        return Objection(
            Status.UNSUPPORTED,
            f"{study.n_rows} rows are too few to combine {proxies} coded proxy columns.",
            f"Name fewer proxies, or bring {_ROWS_PER_PROXY * proxies} rows.",
        )
    return None


def table_cautions(study: Study) -> Iterator[str]:
    """About values that could decide an answer, or a refusal, on their own."""
    for role in ("outcome", "treatment_proxies", "outcome_proxies", "covariates"):
        columns = np.atleast_2d(getattr(study, role).T)
        for feature, column in zip(study.features[role], columns, strict=True):
            is_stray = np.abs(column) > _STRAY_SDS
            share = np.sum(column[is_stray] ** 2) / len(column)
            if share > _STRAY_SHARE and len(np.unique(column)) > 2:
                yield (
                    f"In {feature.column!r}, {is_stray.sum()} of {len(column):,} values hold "
                    f"{share:.0%} of the variance. If they are errors, or a code for missing, "
                    "correct them."
                )
    if study.is_binary:
        cells = np.bincount(2 * study.treatment + (study.outcome > 0), minlength=4)
        if cells.min() < _FEW_EVENTS:
            yield (
                f"One of the outcome's two values occurs in only {cells.min()} rows of one arm. "
                "Rely on the average effect's interval alone."
            )


def _test_functions(nuisance: Nuisance, proxies: Proxies) -> tuple[Matrix, Matrix]:
    """A block's white residuals given the arm and covariates; and the same beside their squares.

    Curves of the proxies themselves would not do: their means bend with the covariates in ways
    that a basis misses, and what it misses would pass for a hidden confounder.
    """
    residuals, weights = proxies.residuals[:, : proxies.width], nuisance.sampling.weights
    squares = np.minimum(residuals**2 / (nuisance.sampling.mean(residuals**2) + 1e-12), 9)
    both = np.hstack([residuals, nuisance.unexplained(squares - nuisance.sampling.mean(squares))])
    return whiten(residuals, weights), whiten(both, weights)


def measure_support(nuisance: Nuisance) -> Support:
    rows, sampling = nuisance.effective_rows, nuisance.sampling
    linear_z, z = _test_functions(nuisance, nuisance.treatment_proxies)
    linear_w, w = _test_functions(nuisance, nuisance.outcome_proxies)
    correlations = linear_z.T * sampling.weights @ linear_w / len(z)
    canonical = np.minimum(np.linalg.svd(correlations, compute_uv=False), 1 - 1e-9)
    p_values = (
        _association_p(linear_z, linear_w, nuisance) / (1 - _NONLINEAR_SHARE),
        _association_p(z, w, nuisance) / _NONLINEAR_SHARE,
    )
    rank = int(np.cumprod(rank_p_values(correlations, rows) < LEVEL).sum())
    weakest = max(rank - 1, 0)
    return Support(
        lopsided_share=Overlap.of_arms(nuisance).lopsided_share,
        association_p=min(*p_values, 1.0),
        canonical_correlations=canonical.tolist(),
        proxy_rank=rank,
        strength=float(rows / max(correlations.shape) / (canonical[weakest] ** -2 - 1)),
        effective_rows=rows,
    )
