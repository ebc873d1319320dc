"""Scores of effect estimates against the truth (appendix C.4)."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Masses = Float[Array, "*batch bins"]
Edges = Float[np.ndarray, " edges"]
Values = Float[Array, "*batch"]


def pehe(estimate: Float[np.ndarray, " rows"], truth: Float[np.ndarray, " rows"]) -> float:
    """Root mean squared error of a conditional effect."""
    return float(np.sqrt(np.mean((estimate - truth) ** 2)))


def _share_below(edges: Edges, value: Values) -> Masses:
    return jnp.clip((value[..., None] - edges[:-1]) / np.diff(edges), 0.0, 1.0)


def histogram_cdf(masses: Masses, edges: Edges, value: Values) -> Values:
    return (masses * _share_below(edges, value)).sum(axis=-1)


def histogram_crps(masses: Masses, edges: Edges, truth: Values) -> Values:
    """Equation 41, exactly, for a density that is uniform within each bin."""

    def mean_square(start: Array, end: Array) -> Array:
        return (start * start + start * end + end * end) / 3

    below = _share_below(edges, truth)
    upper = masses.cumsum(axis=-1)
    lower = upper - masses
    at_truth = lower + below * masses
    inside = below * mean_square(lower, at_truth) + (1 - below) * mean_square(
        1 - at_truth, 1 - upper
    )
    outside = jnp.abs(truth - jnp.clip(truth, edges[0], edges[-1]))
    return (inside * np.diff(edges)).sum(axis=-1) + outside
