"""Exogenous noise for a sample of units."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

Block = Float[np.ndarray, "*units columns"]
Values = Float[np.ndarray, "*units"]


class Noise:
    """Every draw has a stream of its own, so a longer sample extends a shorter one."""

    def __init__(self, seed: Sequence[int], units: tuple[int, ...]) -> None:
        self._root, self._units = np.random.SeedSequence(seed), units

    def _stream(self) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(self._root.spawn(1)[0]))

    def normal(self, *columns: int) -> np.ndarray:
        return self._stream().standard_normal((*self._units, *columns))

    def uniform(self, *columns: int) -> np.ndarray:
        return self._stream().random((*self._units, *columns))

    def student(self, *columns: int) -> np.ndarray:
        """Heavy tails, with variance 1."""
        return self._stream().standard_t(4, (*self._units, *columns)) / np.sqrt(2)

    def gamma(self, shape: float, *columns: int) -> np.ndarray:
        """Positive, with mean 1 and variance 1 / shape."""
        return self._stream().standard_gamma(shape, (*self._units, *columns)) / shape

    def poisson(self, rate: np.ndarray) -> np.ndarray:
        return self._stream().poisson(rate).astype(float)

    def bernoulli(self, chance: np.ndarray) -> Bool[np.ndarray, "..."]:
        return self.uniform(*chance.shape[len(self._units) :]) < chance
