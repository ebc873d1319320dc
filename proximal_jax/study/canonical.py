"""One arrangement of a table, whatever its order, units, directions and treatment labels.

Rotary positions make the network sensitive to column order, and its two arm encoders to which arm
is called treated. So each row gets a weight that none of those choices can change, and each
standardised column's covariance with that weight fixes its direction and its place.
"""

import numpy as np
from jaxtyping import Bool, Float, Int

from proximal_jax.study.coding import Matrix


def first_copies(features: Matrix) -> Int[np.ndarray, " features"]:
    """For each standardised feature, the first one that equals it up to sign. Usually itself."""
    correlation = features.T @ features / len(features)
    return np.argmax(np.abs(correlation) > 1 - 1e-12, axis=0)


def is_determined(features: Matrix, covariates: Matrix) -> Bool[np.ndarray, " features"]:
    """Which features are linear in the covariates. Very many covariates would fit anything."""
    if not covariates.size or 2 * covariates.shape[1] > len(covariates):
        return np.zeros(features.shape[1], bool)
    weights = np.linalg.lstsq(covariates.T @ covariates, covariates.T @ features, 1e-12)[0]
    return np.mean((features - covariates @ weights) ** 2, axis=0) < 1e-10


def row_weights(features: Matrix) -> Float[np.ndarray, " rows"]:
    """How unusual each row is: the log of a regularised Mahalanobis distance."""
    correlation = features.T @ features / len(features)
    whitened = features @ np.linalg.inv(correlation + np.eye(len(correlation)))
    return np.log1p(np.einsum("ij,ij->i", whitened, features))


def arrangement(
    features: Matrix, weights: Float[np.ndarray, " rows"]
) -> tuple[Int[np.ndarray, " kept"], Float[np.ndarray, " kept"]]:
    """The order of a block's distinct features, and the sign that each takes."""
    if not features.size:
        return np.zeros(0, int), np.zeros(0)
    distinct, lean = np.unique(first_copies(features)), weights @ features / len(features)
    order = distinct[np.argsort(-np.abs(lean[distinct]), kind="stable")]
    return order, np.where(lean[order] < 0, -1.0, 1.0)


def row_order(treatment: Bool[np.ndarray, " rows"], features: Matrix) -> Int[np.ndarray, " rows"]:
    """By arm, then by each feature in turn. Rounding keeps an imputed mean tied with its equals."""
    return np.lexsort([*features.T[::-1].round(9), treatment])
