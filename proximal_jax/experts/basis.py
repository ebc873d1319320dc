"""Features of standardised columns, from straight lines to steps, that grow with the rows."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from proximal_jax.experts.shrinkage import Block, chunks
from proximal_jax.study.coding import Matrix

_LENGTH = 3.0
_MARGIN = 0.5
"""Nonlinear features go flat this many standard deviations past a column's range."""
_WAVE_LENGTH = 0.7
_SHARES = {"line": 1.0, "square": 0.04, "curve": 0.3, "pair": 0.2, "wave": 0.1, "found": 0.15}


@dataclass(frozen=True)
class Curves:
    """Smooth functions of one column that a line cannot give, tabulated at knots."""

    column: int
    knots: Float[np.ndarray, " knots"]
    heights: Float[np.ndarray, "knots curves"]

    @classmethod
    def fit(cls, x: Matrix, column: int, count: int) -> Self:
        """The leading eigenfunctions of a Matern process, each scaled by its amplitude."""
        values = np.sort(x[:, column].round(9))
        sample = np.quantile(
            values, (np.arange(6 * count) + 0.5) / (6 * count), method="inverted_cdf"
        )
        distinct = np.unique(values)
        spaced = (
            distinct
            if len(distinct) <= 2 * count
            else np.linspace(values[0], values[-1], 2 * count)
        )
        knots, index = np.unique(np.append(sample, spaced).round(9), return_inverse=True)
        mass = np.bincount(index, np.where(np.arange(len(index)) < len(sample), 1.0, 0.1))
        mass = mass / mass.sum()
        # Half-way to normal scores, a skewed column's crowded end has room to bend.
        position = (knots + ndtri(mass.cumsum() - mass / 2)) / 2
        distance = np.sqrt(3) * np.abs(position[:, None] - position) / _LENGTH
        root = np.sqrt(mass)[:, None]
        lines = np.linalg.qr(root * np.vander(knots, 2))[0]
        beyond = np.eye(len(knots)) - lines @ lines.T
        kernel = beyond @ (root * (1 + distance) * np.exp(-distance) * root.T) @ beyond
        spectrum, directions = np.linalg.eigh(kernel)
        kept = np.flatnonzero(spectrum > 1e-9)[::-1][:count]
        heights = directions[:, kept] / root * np.sqrt(spectrum[kept] / spectrum[kept].sum())
        return cls(column, knots, heights)

    def __call__(self, x: Matrix) -> Matrix:
        place = np.interp(x[:, self.column], self.knots, np.arange(len(self.knots)))
        left = np.minimum(place.astype(int), len(self.knots) - 2)
        return self.heights[left] + (place - left)[:, None] * np.diff(self.heights, axis=0)[left]


@dataclass(frozen=True)
class Step:
    """The indicator of a box, given as (column, threshold, whether above it) for each side."""

    sides: tuple[tuple[int, float, bool], ...]

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(side[0] for side in self.sides)

    def __call__(self, x: Matrix) -> Float[np.ndarray, " rows"]:
        inside = np.ones(len(x))
        for column, threshold, is_above in self.sides:
            inside *= (x[:, column] > threshold) == is_above
        return inside


class Factor(NamedTuple):
    """Order 0 is a column, 1 its square, and the rest are ever shorter waves along it."""

    column: int
    order: int
    centre: float = 0.0
    scale: float = 1.0

    def __call__(self, x: Matrix) -> Float[np.ndarray, " rows"]:
        held = np.clip(x[:, self.column], -4, 4)
        if self.order < 2:
            return (held ** (self.order + 1) - self.centre) / self.scale
        return (np.cos((self.order - 1) * np.pi * ndtr(held / 1.3)) - self.centre) / self.scale


@dataclass(frozen=True)
class Interaction:
    factors: tuple[Factor, ...]

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(sorted({factor.column for factor in self.factors}))

    def __call__(self, x: Matrix) -> Float[np.ndarray, " rows"]:
        return np.prod([factor(x) for factor in self.factors], axis=0)


def _frequencies(count: int, columns: int) -> Matrix:
    """Evenly spread draws from a Gaussian kernel's spectrum, the same in every fit."""
    if columns < 2 or not count:
        return np.zeros((columns, 0))
    points = qmc.Halton(columns, rng=0).random(count)
    octaves = 2.0 ** (np.arange(count) // 32 / 2)
    return ndtri(points).T * octaves / (_WAVE_LENGTH * np.sqrt(columns))


@dataclass(frozen=True)
class Basis:
    """A constant, every column, and nonlinear features of the active columns."""

    bounds: Float[np.ndarray, "2 columns"]
    curves: tuple[Curves, ...]
    products: Int[np.ndarray, "products 2"]
    """Squares come first."""
    active: Int[np.ndarray, " active"]
    frequencies: Float[np.ndarray, "active waves"]
    found: tuple[Step | Interaction, ...]
    """Terms that a search of the table chose."""
    centres: Float[np.ndarray, " features"]

    @classmethod
    def fit(
        cls, x: Matrix, active: list[int], *, curves: int, pairs: list[tuple[int, int]], waves: int
    ) -> Self:
        bent = [c for c in (Curves.fit(x, column, curves) for column in active) if c.heights.size]
        squares = [(curve.column, curve.column) for curve in bent]
        return cls(
            bounds=np.array([x.min(axis=0) - _MARGIN, x.max(axis=0) + _MARGIN]),
            curves=tuple(bent),
            products=np.array(squares + pairs, int).reshape(-1, 2),
            active=np.array(active, int),
            frequencies=_frequencies(waves, len(active)),
            found=(),
            centres=np.zeros(1),
        )

    @classmethod
    def for_rows(
        cls, x: Matrix, rows: float, active: list[int], pairs: list[tuple[int, int]]
    ) -> Self:
        """As rich as so many independent rows can inform."""
        return cls.fit(
            x,
            active,
            curves=int(np.clip(0.55 * rows ** (1 / 3), 3, 20)),
            pairs=sorted({*combinations(sorted(active[:8]), 2), *pairs}),
            waves=int(np.clip(0.5 * np.sqrt(rows), 8, 64)),
        )

    def _raw(self, x: Matrix) -> Matrix:
        held = np.clip(x, *self.bounds)
        angles = np.clip(held[:, self.active], -3, 3) @ self.frequencies
        amplitudes = 2.0 ** -(np.arange(angles.shape[1]) // 32)
        return np.column_stack(
            [
                np.ones(len(x)),
                x,
                *(curve(x) for curve in self.curves),
                held[:, self.products[:, 0]] * held[:, self.products[:, 1]],
                amplitudes * np.cos(angles),
                amplitudes * np.sin(angles),
                *(term(x) for term in self.found),
            ]
        )

    def __call__(self, x: Matrix) -> Matrix:
        features = np.empty((len(x), self._raw(x[:0]).shape[1]))
        for rows in chunks(len(x)):
            features[rows] = self._raw(x[rows]) - self.centres
        return features

    def centred(
        self, x: Matrix, weights: np.ndarray, found: tuple[Step | Interaction, ...] = ()
    ) -> tuple[Self, Matrix]:
        """With these terms, and with every feature but the constant averaging zero over `x`."""
        basis = replace(self, found=found, centres=np.zeros(1))
        features = basis(x)
        centres = np.append(0.0, (weights @ features)[1:] / weights.sum())
        features -= centres
        return replace(basis, centres=centres), features

    def blocks(self, function: str, variance: float, mean_variance: float) -> list[Block]:
        """Given typical variances of the function about its mean, and of that mean."""
        products = [tuple(sorted({*pair})) for pair in self.products.tolist()]
        waves = self.frequencies.shape[1]
        kinds: dict[str, list[tuple[tuple[int, ...], int]]] = {
            "line": [((column,), 1) for column in range(self.bounds.shape[1])],
            "curve": [((curve.column,), curve.heights.shape[1]) for curve in self.curves],
            "square": [(columns, 1) for columns in products if len(columns) == 1],
            "pair": [(columns, 1) for columns in products if len(columns) == 2],
            "wave": [((-1,), 2 * waves)] if waves else [],
            "found": [(term.columns, 1) for term in self.found],
        }
        sharers = {kind: len(found) for kind, found in kinds.items()}
        sharers |= {"wave": min(waves, 32), "found": 1}
        return [Block(f"{function} mean", "constant", (), 1, mean_variance)] + [
            Block(function, kind, columns, size, variance * _SHARES[kind] / sharers[kind])
            for kind, found in kinds.items()
            for columns, size in found
        ]
