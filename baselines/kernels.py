"""Gaussian kernels with bandwidths from the median heuristic, and averages over neighbours."""

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.distance import cdist, pdist

from proximal_jax.study.coding import Matrix

_MEDIAN_ROWS = 512


def bandwidth(block: Matrix) -> float:
    """Sigma of `exp(-d^2 / sigma^2)`: root two times the median distance between rows."""
    sample = np.linspace(0, len(block) - 1, min(len(block), _MEDIAN_ROWS)).astype(int)
    distances = pdist(block[sample])
    if not distances.any():
        return 1.0
    # Most pairs tie in a lopsided flag, so its median is taken over the pairs that differ.
    return float(np.sqrt(2) * (np.median(distances) or np.median(distances[distances > 0])))


def column_bandwidths(block: Matrix) -> Float[np.ndarray, " columns"]:
    return np.array([bandwidth(column[:, None]) for column in block.T])


def squared_distances(first: Matrix, second: Matrix, widths: np.ndarray | float) -> Matrix:
    return cdist(first / widths, second / widths, "sqeuclidean")


def column_distances(block: Matrix) -> Matrix:
    """Squared, between all pairs of rows, with each column in units of its own bandwidth."""
    return squared_distances(block, block, column_bandwidths(block))


def nearest(
    distances: Matrix, count: int
) -> tuple[Int[np.ndarray, "queries count"], Float[np.ndarray, "queries count"]]:
    """The rows closest to each query, and how far away they are."""
    rows = np.argpartition(distances, min(count, distances.shape[1]) - 1, axis=1)[:, :count]
    return rows, np.take_along_axis(distances, rows, axis=1)
