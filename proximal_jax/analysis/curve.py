"""A conditional effect with its uncertainty, as a function of coded rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import stdtrit

from proximal_jax.experts.basis import Basis
from proximal_jax.experts.interactions import Signal
from proximal_jax.experts.search import choose_basis
from proximal_jax.experts.shrinkage import Design, chunks, fit_shrunk, robust_covariance
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector

_FAR = 2.0


@dataclass(frozen=True)
class Extent:
    """The region that a table covers: its columns' ranges, and an ellipsoid round its rows."""

    bounds: Float[np.ndarray, "2 columns"]
    precision: Matrix

    @classmethod
    def of(cls, x: Matrix) -> Self:
        # Indicators are left out: a rare one's covariances would give away its rows.
        is_numeric = np.any((x.min(axis=0) < x) & (x < x.max(axis=0)), axis=0)
        numeric, precision = x[:, is_numeric], np.zeros((x.shape[1],) * 2)
        moments = numeric.T @ numeric / len(x) + 0.01 * np.eye(numeric.shape[1])
        precision[np.ix_(is_numeric, is_numeric)] = np.linalg.inv(moments)
        farthest = np.einsum("ij,ij->i", x @ precision, x).max() + 1
        return cls(
            np.array([x.min(axis=0) - 1, x.max(axis=0) + 1]), precision / (_FAR**2 * farthest)
        )

    def holds(self, x: Matrix) -> Bool[np.ndarray, " rows"]:
        is_in_range = np.all((self.bounds[0] <= x) & (x <= self.bounds[1]), axis=1)
        return is_in_range & (np.einsum("ij,ij->i", x @ self.precision, x) <= 1)


@dataclass(frozen=True)
class Curve:
    basis: Basis
    coefficients: Float[np.ndarray, " basis"]
    covariance: Matrix
    degrees_of_freedom: float
    """Of the error's Student distribution."""
    limit: float
    """The largest effect possible."""

    def _features(self, x: Matrix) -> Iterator[Matrix]:
        return (self.basis(x[rows]) for rows in chunks(max(len(x), 1)))

    def __call__(self, x: Matrix) -> Vector:
        effects = np.concatenate([part @ self.coefficients for part in self._features(x)])
        return np.clip(effects, -self.limit, self.limit)

    def interval(self, x: Matrix, level: float) -> Float[np.ndarray, "rows 2"]:
        variance = [np.einsum("ij,ij->i", p @ self.covariance, p) for p in self._features(x)]
        reach = stdtrit(self.degrees_of_freedom, (1 + level) / 2) * np.sqrt(
            np.maximum(np.concatenate(variance), 0)
        )
        return np.clip(self(x)[:, None] + reach[:, None] * [-1, 1], -self.limit, self.limit)

    def given(self, modifiers: Matrix, features: Matrix, sampling: Sampling, rows: float) -> Self:
        """The effect averaged over the other covariates, whose basis at each row is `features`."""
        effects = (features @ self.coefficients)[:, None]
        signals = [Signal(effects[:, 0], np.ones(len(effects)))]
        basis, narrow = choose_basis(modifiers, effects, lambda _: signals, sampling, rows)
        design = Design(narrow.__getitem__, sampling, rows)
        fit = fit_shrunk(design, effects, basis.blocks("effect", 3.0, 1e9))
        residuals = effects[:, 0] - narrow @ fit.coefficients[:, 0]
        own, _ = robust_covariance(design, fit, residuals, slice(None))
        # The doubt is carried over barely shrunk: a shape that the fit lacks may still be there.
        carry = np.linalg.solve(design.gram + np.eye(len(own)), design.products(features)[0])
        covariance = carry @ self.covariance @ carry.T + own
        return replace(
            self, basis=basis, coefficients=fit.coefficients[:, 0], covariance=covariance
        )
