"""Paired tests between methods, as in the paper's tables D.7 to D.11."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

MAX_EXACT_PAIRS = 16
RANDOM_FLIPS = 20_000


def sign_flip_test(differences: ArrayLike) -> float:
    """The one-sided p-value for a positive mean of paired differences.

    It is exact up to `MAX_EXACT_PAIRS` pairs, and from seeded random flips beyond.
    """
    values = np.asarray(differences, float)
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise ValueError("A sign-flip test needs a list of one or more finite differences.")
    if len(values) <= MAX_EXACT_PAIRS:
        flipped = np.arange(2 ** len(values))[:, None] >> np.arange(len(values)) & 1
    else:
        flipped = np.random.default_rng(0).integers(2, size=(RANDOM_FLIPS, len(values)), dtype="i1")
        flipped[0] = 0  # Counting the observed signs keeps the test valid.
    # A flip leaves the sum at least as large just when the flipped terms sum to at most zero.
    return float(np.mean(flipped @ values <= 1e-12 * np.abs(values).sum()))


def holm(p_values: ArrayLike) -> Float[np.ndarray, " tests"]:
    """P-values adjusted to control the chance of any false rejection, in the order given."""
    values = np.asarray(p_values, float)
    order = np.argsort(values)
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(adjusted, 1.0)
