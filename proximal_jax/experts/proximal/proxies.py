"""The functions of a block of proxies that a bridge is built from, or instrumented with."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int

from proximal_jax.experts.basis import Curves
from proximal_jax.experts.shrinkage import Design
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector

_ROWS_PER_FEATURE = 14
_MOST_FEATURES = 120
_SMOOTH_CURVES = 2


class Product(NamedTuple):
    modulators: Matrix
    has_arm: bool
    n_own: int
    """How many of the own features are multiplied."""


def _room(rows: float) -> float:
    return min(rows / _ROWS_PER_FEATURE, _MOST_FEATURES)


def own_features(block: Matrix, weights: Vector, rows: float) -> tuple[Matrix, list[int]]:
    """The columns, their smooth curves, finer curves and products; and how many each group has."""
    width, groups = block.shape[1], [block]
    if _SMOOTH_CURVES * width <= max(_room(rows), 10):
        count = int(np.clip(0.25 * rows ** (1 / 3), _SMOOTH_CURVES, 8))
        curves = [Curves.fit(block, column, count)(block) for column in range(width)]
        groups.append(np.hstack([curve[:, :_SMOOTH_CURVES] for curve in curves]))
        if width * (count + width / 2) <= _room(rows) / 2:
            bounded = np.tanh(block / 2)
            groups.append(np.hstack([curve[:, _SMOOTH_CURVES:] for curve in curves]))
            pairs = np.array([*combinations(range(width), 2)], int).reshape(-1, 2)
            groups.append(bounded[:, pairs[:, 0]] * bounded[:, pairs[:, 1]])
    features = np.hstack(groups)
    return features - np.average(features, 0, weights), [group.shape[1] for group in groups]


def _whitener(covariance: Matrix, sizes: list[int]) -> tuple[Matrix, Int[np.ndarray, " kept"]]:
    """Each group is made orthogonal to those before it, and loses its redundant directions."""
    found, groups = np.zeros((len(covariance), 0)), []
    scaled = np.diag(1 / np.sqrt(np.diag(covariance) + 1e-12))
    for group, columns in enumerate(np.split(scaled, np.cumsum(sizes)[:-1], axis=1)):
        fresh = columns - found @ (found.T @ covariance @ columns)
        spectrum, directions = np.linalg.eigh(fresh.T @ covariance @ fresh)
        kept = spectrum > (1e-3 if group else 1e-9)
        found = np.hstack([found, fresh @ directions[:, kept] / np.sqrt(spectrum[kept])])
        groups += [group] * kept.sum()
    return found, np.unique(np.array(groups, int), return_inverse=True)[1]


@dataclass(frozen=True)
class Proxies:
    """Features that average zero given the covariates, and are white given the arm too.

    A block's own features come first. Products with the arm and the covariates follow, as the rows
    allow, so that a bridge's slopes can vary with those.
    """

    centred: Matrix
    """Own features, less their mean given the covariates."""
    residuals: Matrix
    """Own features, less their mean given the covariates and the arm."""
    width: int
    surprise: Vector
    products: list[Product]
    whitener: Matrix
    groups: Int[np.ndarray, " features"]
    """Group 0 is linear in the proxies."""

    @classmethod
    def build(
        cls,
        centred: Matrix,
        residuals: Matrix,
        sizes: list[int],
        *,
        surprise: Vector,
        lines: Matrix,
        curves: Matrix,
        sampling: Sampling,
        rows: float,
    ) -> Self:
        width, smooth, one = sizes[0], sum(sizes[:2]), np.ones((len(centred), 1))
        products, sizes = [], [*sizes]
        for product in (
            Product(one, True, width),
            Product(lines, False, width),
            Product(one, True, smooth),
            Product(lines, True, width),
            Product(curves, False, width),
            Product(lines, False, smooth),
        ):
            size = product.modulators.shape[1] * product.n_own
            if size and sum(sizes[1:]) + size <= _room(rows):
                products.append(product)
                sizes.append(size)
        raw = cls(
            centred, residuals, width, surprise, products, np.eye(sum(sizes)), np.zeros(0, int)
        )
        whitener, groups = _whitener(Design(raw.given_arm, sampling, 1.0).gram, sizes)
        return replace(raw, whitener=whitener, groups=groups)

    @property
    def linear(self) -> Matrix:
        return self.centred[:, : self.width]

    def _expand(self, own: Matrix, rows: slice, surprise: Vector) -> Matrix:
        parts = [own]
        for modulators, has_arm, n_own in self.products:
            factors = modulators[rows] * surprise[:, None] if has_arm else modulators[rows]
            parts.append((factors[:, :, None] * own[:, None, :n_own]).reshape(len(own), -1))
        return np.hstack(parts) @ self.whitener

    def __call__(self, rows: slice) -> Matrix:
        return self._expand(self.centred[rows], rows, self.surprise[rows])

    def given_arm(self, rows: slice) -> Matrix:
        return self._expand(self.residuals[rows], rows, self.surprise[rows])

    def treated_minus_untreated(self, rows: slice) -> Matrix:
        return self._expand(self.centred[rows], rows, self.surprise[rows] + 1) - self(rows)
