"""A proximal causal model. Each equation is handed only the parents that the graph allows."""

import zlib
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit

from experiments.designs.mechanisms.columns import Kind, binary, normal, of_kinds, ordinal, skewed
from experiments.designs.mechanisms.noise import Block, Noise, Values

_PROPENSITY_FLOOR = 0.01
_REPLICATES_AT_ONCE = 40_000


class Dimensions(NamedTuple):
    covariates: int
    confounders: int
    treatment_proxies: int
    outcome_proxies: int


class Streams(NamedTuple):
    """One source of noise for each variable: replace one to intervene on it."""

    covariates: int = 0
    confounders: int = 1
    treatment_proxies: int = 2
    outcome_proxies: int = 3
    treatment: int = 4
    outcome: int = 5
    queries: int = 6
    replicates: int = 7


class Units(NamedTuple):
    covariates: Block
    confounders: Block
    treatment_proxies: Block
    outcome_proxies: Block
    treatment: Bool[np.ndarray, " rows"]
    outcomes: Float[np.ndarray, "2 rows"]
    """Potential outcomes, untreated first."""

    @property
    def outcome(self) -> Values:
        return np.where(self.treatment, self.outcomes[1], self.outcomes[0])


class Mechanism(ABC):
    """Coefficients are looked up by name, and depend only on that name and the seed."""

    covariate_kinds: ClassVar[tuple[Kind, ...]] = (normal, binary, skewed, normal, ordinal)
    reliability: ClassVar[tuple[float, float]] = (0.45, 0.85)
    """Range of the share of a reading's variance that is signal."""

    def __init__(self, seed: tuple[int, ...], dimensions: Dimensions) -> None:
        self.seed, self.dimensions = seed, dimensions

    def covariates(self, noise: Noise) -> Block:
        width = self.dimensions.covariates
        shared = self.coefficients("correlation").uniform(-0.7, 0.7, width)
        scores = shared * noise.normal(1) + np.sqrt(1 - shared**2) * noise.normal(width)
        return of_kinds(scores, *self.covariate_kinds)

    def confounders(self, x: Block, noise: Noise) -> Block:
        width = self.dimensions.confounders
        return 0.4 * self.scores(x, "u", width) + 0.9 * noise.normal(width)

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return self.readings("z", x, u, noise.normal(self.dimensions.treatment_proxies))

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return self.readings("w", x, u, noise.normal(self.dimensions.outcome_proxies))

    @abstractmethod
    def logit(self, x: Block, u: Block, z: Block) -> Values:
        """Log-odds of treatment."""

    @abstractmethod
    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values: ...

    @abstractmethod
    def effect(self, x: Block, u: Block) -> Values:
        """E[Y(1) - Y(0) | x, u], so that a target needs replicates of the confounders alone."""

    def coefficients(self, name: str) -> np.random.Generator:
        return np.random.default_rng([*self.seed, zlib.crc32(name.encode())])

    def between(self, name: str, low: float, high: float) -> float:
        return self.coefficients(name).uniform(low, high)

    def scores(self, block: Block, name: str, count: int) -> Block:
        """Projections on random unit vectors, in which a few columns matter most."""
        weights = self.coefficients(name).laplace(size=(block.shape[-1], count))
        return block @ (weights / np.linalg.norm(weights, axis=0))

    def score(self, block: Block, name: str) -> Values:
        return self.scores(block, name, 1)[..., 0]

    def burden_weights(self, name: str) -> Float[np.ndarray, " confounders"]:
        weights = self.coefficients(name).uniform(0.2, 1.0, self.dimensions.confounders)
        return weights / np.linalg.norm(weights)

    def burden(self, u: Block, name: str) -> Values:
        """A positive mix of the confounders. Any two are correlated, which is what confounds."""
        return u @ self.burden_weights(name)

    def measured(self, width: int) -> np.ndarray:
        """The confounder that each of `width` proxies mainly measures."""
        return np.arange(width) % self.dimensions.confounders

    def loadings(self, name: str, width: int) -> Float[np.ndarray, "confounders proxies"]:
        rng, count = self.coefficients(f"{name} loadings"), self.dimensions.confounders
        spill = rng.uniform(0, 0.8 / np.sqrt(count), (count, width))
        loadings = np.eye(count)[:, self.measured(width)] + spill
        signal = np.sqrt(1 - self.error_sd(name, width) ** 2)
        return signal * loadings / np.linalg.norm(loadings, axis=0)

    def error_sd(self, name: str, width: int) -> Float[np.ndarray, " proxies"]:
        return np.sqrt(1 - self.coefficients(f"{name} error").uniform(*self.reliability, width))

    def readings(self, name: str, x: Block, u: Block, error: Block) -> Block:
        """Linear measurements of the confounders, with a drift in the covariates."""
        width = error.shape[-1]
        signal = u @ self.loadings(name, width) + 0.25 * self.scores(x, f"{name} drift", width)
        return signal + self.error_sd(name, width) * error

    def _noise(self, stream: int, *units: int) -> Noise:
        return Noise((*self.seed, stream), units)

    def simulate(self, n_rows: int, streams: Streams = Streams()) -> Units:  # noqa: B008
        x = self.covariates(self._noise(streams.covariates, n_rows))
        u = self.confounders(x, self._noise(streams.confounders, n_rows))
        z = self.treatment_proxies(x, u, self._noise(streams.treatment_proxies, n_rows))
        w = self.outcome_proxies(x, u, self._noise(streams.outcome_proxies, n_rows))
        chance = np.clip(expit(self.logit(x, u, z)), _PROPENSITY_FLOOR, 1 - _PROPENSITY_FLOOR)
        treatment = self._noise(streams.treatment, n_rows).bernoulli(chance)
        outcomes = [self.outcome(x, u, w, a, self._noise(streams.outcome, n_rows)) for a in (0, 1)]
        return Units(x, u, z, w, treatment, np.stack(outcomes))

    def queries(self, count: int) -> Block:
        return self.covariates(self._noise(Streams().queries, count))

    def targets(self, queries: Block, replicates: int) -> tuple[Values, Values]:
        """Monte Carlo effects at the queries, and the variance of each."""
        size, moments = max(1, _REPLICATES_AT_ONCE // replicates), []
        for start in range(0, len(queries), size):
            x = queries[start : start + size, None]  # What depends on x alone is done once.
            noise = Noise((*self.seed, Streams().replicates, start), (len(x), replicates))
            effects = self.effect(x, self.confounders(x, noise))
            spread = effects.var(axis=1) / max(replicates - 1, 1)
            moments.append((effects.mean(axis=1), spread))
        mean, variance = np.hstack(moments)
        return mean, variance
