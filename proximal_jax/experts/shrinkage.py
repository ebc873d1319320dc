"""Bayesian linear regression whose prior variances are set by the evidence.

Coefficients come in blocks, such as the curves of one column, and each block has a variance. Their
logarithms are correlated where blocks share a function, a kind or a column. So the fit pools where
every column matters a little, selects where few matter much, and expects a column that bends one
function to bend another.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import lapack
from scipy.special import exprel

from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector

_ITERATIONS = 6
_SPREADS = {
    ("function",): 0.7,
    ("function", "kind"): 0.5,
    ("function", "kind", "columns"): 0.5,
    ("function", "is_linear"): 0.6,
    ("function", "columns"): 0.6,
    ("kind",): 0.5,
    ("is_linear",): 1.2,
    ("columns",): 0.9,
    ("kind", "columns"): 0.5,
}
"""Standard deviations of the parts of a log variance that blocks share if these fields agree."""
_STRENGTHS = np.logspace(-2, 2, 9)
_CHUNK_ROWS = 4096
_MOST_EXACT_ROWS = 20_000
"""Past this, leverages are so small that their mean can stand for each."""


class Block(NamedTuple):
    function: str
    kind: str
    columns: tuple[int, ...]
    size: int
    variance: float
    """A typical prior variance of each coefficient, over the noise's."""

    @property
    def is_linear(self) -> bool:
        return self.kind == "line"


def typical_prior(blocks: list[Block]) -> Float[np.ndarray, " coefficients"]:
    return np.repeat([block.variance for block in blocks], [block.size for block in blocks])


def _relatedness(blocks: list[Block]) -> Matrix:
    covariance = np.zeros((len(blocks), len(blocks)))
    for fields, spread in _SPREADS.items():
        seen: dict[object, int] = {}
        codes = np.array([seen.setdefault(attrgetter(*fields)(b), len(seen)) for b in blocks])
        covariance += spread**2 * (codes[:, None] == codes)
    return covariance


def chunks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK_ROWS) for start in range(0, n_rows, _CHUNK_ROWS))


class Sums(NamedTuple):
    """All that a fit needs of the rows."""

    gram: Matrix
    cross: Matrix
    squares: Float[np.ndarray, " targets"]
    effective_rows: float


@dataclass(frozen=True)
class Design:
    """Regressors that are built a chunk of rows at a time, so that memory stays small."""

    at: Callable[[Any], Matrix]
    """The regressors at a slice of the rows, or at their positions."""
    sampling: Sampling
    effective_rows: float

    @property
    def _weights(self) -> Vector:
        return self.sampling.weights * self.effective_rows / len(self.sampling.weights)

    @cached_property
    def _first(self) -> Matrix:
        """Most tables are one chunk, which is then built once."""
        return self.at(slice(0, _CHUNK_ROWS))

    def _parts(self) -> Iterator[tuple[slice, Matrix]]:
        for rows in chunks(len(self.sampling.weights)):
            yield rows, self.at(rows) if rows.start else self._first

    @cached_property
    def gram(self) -> Matrix:
        root = np.sqrt(self._weights)[:, None]
        scaled = (part * root[rows] for rows, part in self._parts())
        return np.asarray(sum(part.T @ part for part in scaled))

    def among(self, rows: Int[np.ndarray, " kept"]) -> "Design":
        """Only some rows, each with the weight that it has here."""
        sampling = Sampling(self.sampling.weights[rows], self.sampling.clusters[rows])
        share = len(rows) / len(self.sampling.weights)
        return Design(lambda part: self.at(rows[part]), sampling, share * self.effective_rows)

    def products(self, targets: Matrix) -> tuple[Matrix, Float[np.ndarray, " targets"]]:
        """With each regressor, and with themselves."""
        weighted = targets * self._weights[:, None]
        cross = sum(part.T @ weighted[rows] for rows, part in self._parts())
        return np.asarray(cross), np.einsum("ij,ij->j", weighted, targets)

    def sums(self, targets: Matrix) -> Sums:
        return Sums(self.gram, *self.products(targets), self.effective_rows)

    def weighted_sum(self, factors: Vector) -> Float[np.ndarray, " regressors"]:
        factors = factors * self.sampling.weights
        return np.asarray(sum(factors[rows] @ part for rows, part in self._parts()))

    def leverage(self, inverse: Matrix) -> Vector:
        """A cluster of copies counts as one row. Short of one, so that it can be divided out."""
        if (n_rows := len(self.sampling.weights)) > _MOST_EXACT_ROWS:
            return np.full(n_rows, np.sum(inverse * self.gram) / self.effective_rows)
        found = [np.einsum("ij,ij->i", part @ inverse, part) for _, part in self._parts()]
        return np.minimum(np.concatenate(found) * self.sampling.weights, 0.9)

    def sandwich(self, scores: Vector, columns: Matrix) -> Matrix:
        """The variance of the weighted sum of `scores` times `self @ columns`."""
        if not self.sampling.is_independent:
            return self.sampling.variance(scores[:, None] * (self @ columns))
        scores = scores * self.sampling.weights
        parts = (scores[rows, None] * (part @ columns) for rows, part in self._parts())
        return np.asarray(sum(part.T @ part for part in parts)) * len(scores) / (len(scores) - 1)

    def __matmul__(self, coefficients: np.ndarray) -> np.ndarray:
        product = np.empty((len(self.sampling.weights), *coefficients.shape[1:]))
        for rows, part in self._parts():
            product[rows] = part @ coefficients
        return product


@dataclass(frozen=True)
class Shrunk:
    coefficients: Float[np.ndarray, "coefficients targets"]
    factor: Float[np.ndarray, "coefficients coefficients"]
    prior: Float[np.ndarray, " coefficients"]
    """The prior variances, over the noise variance."""
    noise: Float[np.ndarray, " targets"]

    @cached_property
    def inverse(self) -> Float[np.ndarray, "coefficients coefficients"]:
        """The posterior covariance, over the noise variance."""
        return self.factor.T @ self.factor


def _inverse_factor(gram: Matrix, prior: np.ndarray) -> Matrix:
    """F, such that F.T @ F inverts the precision. The ridge keeps a noiseless fit solvable."""
    precision = gram + np.diag(1 / prior + 1e-11 * np.diag(gram))
    return lapack.dtrtri(np.linalg.cholesky(precision), lower=True)[0]


def solve(sums: Sums, prior: np.ndarray) -> Shrunk:
    gram, cross, squares, rows = sums
    factor = _inverse_factor(gram, prior)
    rotated = factor @ cross
    noise = np.maximum(squares - np.sum(rotated**2, axis=0), 1e-9 * squares + 1e-30)
    return Shrunk(factor.T @ rotated, factor, prior, noise / rows)


def tune(sums: Sums, blocks: list[Block]) -> Shrunk:
    """Newton steps on MacKay's approximation of the evidence, with one prior for all targets."""
    count = len(sums.squares)
    owner = np.repeat(np.arange(len(blocks)), [block.size for block in blocks])
    typical, related, logs = typical_prior(blocks), _relatedness(blocks), np.zeros(len(blocks))
    for _ in range(_ITERATIONS):
        prior = typical * np.exp(logs[owner])
        fit = solve(sums, prior)

        determined = np.maximum(1 - np.einsum("ij,ij->j", fit.factor, fit.factor) / prior, 0)
        expected = np.bincount(owner, count * determined, len(blocks)) / 2 + 1e-12
        found = (
            np.bincount(owner, np.sum(fit.coefficients**2 / fit.noise, axis=1) / prior, len(blocks))
            / 2
        )
        # The logarithmic mean makes the step exact where the data outweigh the prior.
        curvature = expected * exprel(np.log(found / expected + 1e-3))
        goal = logs + (found - expected) / curvature
        logs = related @ np.linalg.solve(related + np.diag(1 / curvature), goal)
    return fit


def fit_shrunk(design: Design, targets: Matrix, blocks: list[Block]) -> Shrunk:
    return tune(design.sums(targets), blocks)


def fit_fixed(design: Design, targets: Matrix, prior: np.ndarray) -> Shrunk:
    return solve(design.sums(targets), prior)


def loosened(design: Design, fit: Shrunk, factors: np.ndarray) -> tuple[np.ndarray, Matrix]:
    """How one target's coefficients and their covariance change if the prior variances grow."""
    factor = _inverse_factor(design.gram, fit.prior * factors)
    inverse, released = factor.T @ factor, (1 - 1 / factors) / fit.prior
    return inverse @ (released * fit.coefficients[:, 0]), fit.noise[0] * (inverse - fit.inverse)


def fit_each(design: Design, targets: Matrix, prior: np.ndarray) -> Matrix:
    """Coefficients for many targets at once. Each takes its own multiple of a given prior."""
    (cross, squares), root = design.products(targets), np.sqrt(prior)[:, None]
    spectrum, directions = np.linalg.eigh(root * design.gram * root.T)
    spectrum, rotated = np.maximum(spectrum, 0)[:, None], directions.T @ (root * cross)
    gains = 1 / (spectrum + 1 / _STRENGTHS)
    remainder = np.maximum(squares - gains.T @ rotated**2, 1e-9 * squares + 1e-30)
    complexity = np.log1p(spectrum * _STRENGTHS).sum(axis=0)[:, None]
    best = np.argmin(design.effective_rows * np.log(remainder) + complexity, axis=0)
    return root * (directions @ (gains[:, best] * rotated))


def robust_covariance(
    design: Design, fit: Shrunk, residuals: Vector, wanted: slice
) -> tuple[Matrix, Vector]:
    """The posterior covariance of some coefficients, and each row's leverage.

    The share that comes from noise is a sandwich, which allows for clusters and uneven noise. The
    rest, the prior's share, allows for the bias of shrinking.
    """
    columns, leverage = fit.inverse[:, wanted], design.leverage(fit.inverse)
    scores = residuals / np.sqrt(1 - leverage) * design.effective_rows / len(residuals)
    from_prior = fit.noise[0] * columns.T @ (columns / fit.prior[:, None])
    return design.sandwich(scores, columns) + from_prior, leverage
