"""How the rows were sampled: their weights, and the clusters within which they are dependent."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy.sparse import csr_array
from scipy.special import stdtrit

from proximal_jax.study import values

Vector = Float[np.ndarray, " rows"]


def read_weights(column: pd.Series) -> Vector:
    weights = values.numbers(column)
    if not (weights > 0).all():
        raise ValueError(
            f"The weights in {column.name!r} must all be positive, but it has "
            f"{values.first_where(column, ~(weights > 0))}. Correct it, or remove that row."
        )
    weights = weights / weights.max()
    return weights / weights.mean()


def read_clusters(column: pd.Series) -> np.ndarray:
    labels = values.labels(column, literal=values.is_declared(column))
    if (labels == "").any():
        raise ValueError(
            f"Every row needs a cluster, but {column.name!r} has "
            f"{values.first_where(column, labels == '')}. Give that row a label of its own."
        )
    return labels


def kish(weights: np.ndarray) -> float:
    """How many equal weights would give a mean of the same precision."""
    return float(weights.sum() ** 2 / (weights @ weights))


@dataclass(frozen=True)
class Sampling:
    weights: Vector
    """They average one."""
    clusters: Int[np.ndarray, " rows"]
    """Numbered from zero. Where none were named, each row is its own."""

    @classmethod
    def of(cls, weights: Vector, labels: np.ndarray) -> Self:
        return cls(weights, pd.factorize(labels)[0])

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    @property
    def is_independent(self) -> bool:
        return self.n_clusters == len(self.weights)

    @property
    def is_simple(self) -> bool:
        return self.is_independent and not np.ptp(self.weights)

    def mean(self, rows: np.ndarray) -> np.ndarray:
        return self.weights @ rows / len(rows)

    def totals(self, scores: np.ndarray) -> np.ndarray:
        """Each cluster's weighted sum. These are independent, where the rows may not be."""
        if self.is_independent:
            return (scores.T * self.weights).T
        return csr_array((self.weights, (self.clusters, np.arange(len(scores))))) @ scores

    def variance(self, influence: np.ndarray) -> np.ndarray:
        """The sandwich variance of an estimate whose error is the weighted sum of `influence`."""
        totals = self.totals(influence)
        return totals.T @ totals * len(totals) / (len(totals) - 1)

    def effective_rows(self, scores: Vector) -> float:
        """How many independent, unweighted rows would estimate the mean of `scores` as well."""
        totals = self.totals(scores)
        found = len(scores) * (self.weights @ scores**2) / max(totals @ totals, 1e-300)
        fewest = kish(self.totals(np.ones(len(scores))))
        return round(float(np.clip(found, fewest, kish(self.weights))), 6)

    @property
    def degrees_of_freedom(self) -> float:
        return max(kish(self.totals(np.ones(len(self.weights)))) - 1, 1.0)

    def critical_value(self, level: float) -> float:
        return float(stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def folds(self, count: int) -> Int[np.ndarray, " rows"]:
        """Whole clusters, dealt in turn. Rows are sorted by arm, so each fold has both."""
        return self.clusters % count
