"""A posterior for each of several rows, as a histogram that is uniform within each bin."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.special import ndtr

Vector = Float[np.ndarray, " rows"]


@dataclass(frozen=True)
class Posterior:
    """`quantile`, `cdf` and `density` take a scalar and give (rows,), a list of k points for all
    rows and give (rows, k), or a (rows, k) array of each row's own points."""

    masses: Float[np.ndarray, "rows bins"]
    start: Vector
    """The lower edge of each row's first bin."""
    bin_width: Vector
    random_state: int | None = None

    @classmethod
    def normal(cls, mean: Vector, sd: Vector) -> Self:
        masses = np.diff(ndtr(np.linspace(-6, 6, 241)))
        return cls(np.tile(masses / masses.sum(), (len(mean), 1)), mean - 6 * sd, sd / 20)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        fields = zip(*((part.masses, part.start, part.bin_width) for part in parts), strict=True)
        masses, start, bin_width = map(np.concatenate, fields)
        return cls(masses, start, bin_width)

    def __len__(self) -> int:
        return len(self.masses)

    @property
    def _centres(self) -> Float[np.ndarray, " bins"]:
        return np.arange(self.masses.shape[1]) + 0.5

    @property
    def mean(self) -> Vector:
        return self.start + self.bin_width * (self.masses @ self._centres)

    @property
    def sd(self) -> Vector:
        between_bins = self.masses @ self._centres**2 - (self.masses @ self._centres) ** 2
        return self.bin_width * np.sqrt(between_bins + 1 / 12)

    def scaled(self, factor: float) -> Self:
        """The posterior of the effect times `factor`."""
        if factor > 0:
            return replace(self, start=self.start * factor, bin_width=self.bin_width * factor)
        end = self.start + self.bin_width * self.masses.shape[1]
        mirrored = replace(self, masses=self.masses[:, ::-1], start=-end)
        return mirrored.scaled(-factor)

    def with_moments(self, mean: Vector, sd: Vector) -> Self:
        """The same shapes, moved and stretched."""
        ratio = sd / self.sd
        start = mean + (self.start - self.mean) * ratio
        return replace(self, start=start, bin_width=self.bin_width * ratio)

    def _points(self, points: ArrayLike) -> Float[np.ndarray, "rows points"]:
        grid = np.atleast_2d(np.asarray(points, np.float64))
        if grid.ndim > 2 or len(grid) not in (1, len(self)) or np.isnan(grid).any():
            raise ValueError(f"Give a number, a list of numbers, or an array of {len(self)} rows.")
        return np.broadcast_to(grid, (len(self), grid.shape[1]))

    def _locate(self, values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Each value's nearest bin, and how many widths past that bin's start it lies."""
        position = (self._points(values) - self.start[:, None]) / self.bin_width[:, None]
        index = np.clip(position, 0, self.masses.shape[1] - 1).astype(int)
        return index, position - index

    def cdf(self, values: ArrayLike) -> np.ndarray:
        """The probability that the effect is at most each value."""
        index, within = self._locate(values)
        mass, upto = (np.take_along_axis(x, index, 1) for x in (self.masses, self.masses.cumsum(1)))
        return _like(values, np.clip(upto - mass * (1 - np.clip(within, 0, 1)), 0, 1))

    def density(self, values: ArrayLike) -> np.ndarray:
        index, within = self._locate(values)
        height = np.take_along_axis(self.masses, index, 1) / self.bin_width[:, None]
        return _like(values, np.where((within >= 0) & (within <= 1), height, 0.0))

    def quantile(self, levels: ArrayLike) -> np.ndarray:
        points = self._points(levels)
        if ((points < 0) | (points > 1)).any():
            raise ValueError("Quantile levels must lie between 0 and 1.")
        cdf = np.pad(self.masses.cumsum(axis=1), ((0, 0), (1, 0)))
        edges = np.arange(cdf.shape[1])
        position = [np.interp(p, row, edges) for p, row in zip(points, cdf, strict=True)]
        offset = self.bin_width[:, None] * np.reshape(position, points.shape)
        return _like(levels, self.start[:, None] + offset)

    def sample(
        self, size: int = 1, random_state: int | None = None
    ) -> Float[np.ndarray, "rows size"]:
        """Draws for each row on its own: the network gives no joint posterior over rows."""
        rng = np.random.default_rng(self.random_state if random_state is None else random_state)
        return self.quantile(rng.random((len(self), size)))


def _like(points: ArrayLike, values: Float[np.ndarray, "rows points"]) -> np.ndarray:
    return values[:, 0] if np.ndim(points) == 0 else values
