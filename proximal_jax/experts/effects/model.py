"""Outcome models in which one coefficient is the average effect, and estimates built on them."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from proximal_jax.experts.shrinkage import (
    Block,
    Design,
    Shrunk,
    Sums,
    robust_covariance,
    solve,
    tune,
)
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector

FOLDS = 5
_FREE = 1e6
Mask = Bool[np.ndarray, " rows"]


class Estimate(NamedTuple):
    effect: float
    standard_error: float
    misfit: float
    """The outcome model's mean squared error at new rows, by (generalised) cross-validation."""


class Scores(NamedTuple):
    """One debiased estimate of the effect from each row."""

    scores: Vector
    residuals: Vector
    sampling: Sampling

    def average(self, rows: Mask | bool = True) -> Estimate:
        shares = rows / np.sum(self.sampling.weights * rows)
        effect, misfit = self.sampling.weights * shares @ np.c_[self.scores, self.residuals**2]
        variance = self.sampling.variance(shares * (self.scores - effect))
        return Estimate(float(effect), float(np.sqrt(variance)), float(misfit))


class Fold(NamedTuple):
    is_held: Mask
    design: Design
    """Of the held rows."""
    fit: Shrunk
    """To all the others."""


@dataclass(frozen=True)
class OutcomeModel:
    """The regressors are the focus, a constant and the controls, then any that are shrunk.

    Shrinking a control would leave some of its confounding in, so none is.
    """

    outcome: Vector
    focus: Vector
    controls: Matrix
    sampling: Sampling
    effective_rows: float
    shrunk: Callable[[slice], Matrix] | None = None
    blocks: tuple[Block, ...] = ()

    @property
    def _n_free(self) -> int:
        return 2 + self.controls.shape[1]

    @cached_property
    def design(self) -> Design:
        # A fold may lack a rare control. Its fit then depends on the origin, unless that is fixed.
        centred = self.focus - self.focus.mean()

        def at(rows: slice) -> Matrix:
            focus, extra = centred[rows], [self.shrunk(rows)] if self.shrunk else []
            return np.column_stack([focus, np.ones(len(focus)), self.controls[rows], *extra])

        return Design(at, self.sampling, self.effective_rows)

    @cached_property
    def prior(self) -> np.ndarray:
        """The evidence is that of what the free regressors leave."""
        free, prior = slice(self._n_free), np.full(self._n_free, _FREE)
        if not self.blocks:
            return prior
        gram, cross, _, rows = self._sums
        slopes = np.linalg.solve(
            gram[free, free] + np.diag(1 / prior), np.hstack([gram[free, free.stop :], cross[free]])
        )
        leaving = np.vstack([-slopes, np.eye(len(gram) - free.stop, slopes.shape[1])])
        rest, target = leaving[:, :-1], self.outcome + self.design @ leaving[:, -1]
        cross, squares = self.design.products(target[:, None])
        left = Sums(rest.T @ gram @ rest, rest.T @ cross, squares, rows)
        return np.append(prior, tune(left, [*self.blocks]).prior)

    @cached_property
    def _sums(self) -> Sums:
        return self.design.sums(self.outcome[:, None])

    @cached_property
    def fit(self) -> Shrunk:
        return solve(self._sums, self.prior)

    def estimate(self) -> Estimate:
        """G-computation. Its error allows for the bias of shrinking, and for dependent rows."""
        residuals = self.outcome - self.design @ self.fit.coefficients[:, 0]
        variance, leverage = robust_covariance(self.design, self.fit, residuals, slice(1))
        misfit = self.sampling.mean(residuals**2) / (1 - leverage.mean()) ** 2
        return Estimate(
            float(self.fit.coefficients[0, 0]), float(np.sqrt(variance[0, 0])), float(misfit)
        )

    def _folds(self) -> Iterator[Fold]:
        """Each fit's sums are the table's less the fold's, so all folds cost one pass."""
        folds = self.sampling.folds(FOLDS)
        for fold in np.unique(folds):
            part = self.design.among(np.flatnonzero(is_held := folds == fold))
            rest = Sums(*map(operator.sub, self._sums, part.sums(self.outcome[is_held, None])))
            yield Fold(is_held, part, solve(rest, self.prior))

    def debiased(
        self, representer: Callable[[Fold], Vector], effects: Callable[[np.ndarray], Vector]
    ) -> Scores:
        """Cross-fitted AIPW. `representer` weighs the residual of each held row."""
        scores, residuals = np.zeros((2, len(self.outcome)))
        for fold in self._folds():
            held, slopes = fold.is_held, fold.fit.coefficients[:, 0]
            residuals[held] = self.outcome[held] - fold.design @ slopes
            scores[held] = (effects(slopes) * held)[held] + representer(fold) * residuals[held]
        return Scores(scores, residuals, self.sampling)

    def null(self) -> Estimate:
        """No effect at all, with the fit of the model that says so."""
        return Estimate(0.0, 0.0, replace(self, focus=0 * self.focus).estimate().misfit)
