"""Scores of effect estimates against the truth (appendix C.4)."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

Masses = Float[Array, "*batch bins"]
Edges = Float[np.ndarray, " edges"]
Values = Float[Array, "*batch"]
Effects = Float[np.ndarray, " rows"]


def pehe(estimate: Effects, truth: Effects) -> float:
    """Root mean squared error of a conditional effect."""
    return float(np.sqrt(np.mean((estimate - truth) ** 2)))


def _spread(truth: Effects) -> float:
    """NaN for a constant effect, which no error can be measured against."""
    return float(np.std(truth)) if np.ptp(truth) > 0 else np.nan


def npehe(estimate: Effects, truth: Effects) -> float:
    """Equation 39. Predicting the true average everywhere scores 1."""
    return pehe(estimate, truth) / _spread(truth)


def normalised_bias(estimate: Effects, truth: Effects) -> float:
    """The error of the average. Its square and `1 - shape_r2` add up to the square of `npehe`."""
    return float(np.mean(estimate - truth)) / _spread(truth)


def shape_r2(estimate: Effects, truth: Effects) -> float:
    """Equation 40: the share of the effect's variation that is recovered, whatever its level."""
    return 1 - float(np.var(estimate - truth)) / _spread(truth) ** 2


def sd_over_rmse(
    variance: ArrayLike, squared_error: ArrayLike, target_variance: ArrayLike
) -> float:
    """Equation 42. Below 1 is overconfident. NaN if the targets' own noise exceeds the error."""
    error = np.asarray(squared_error).mean() - np.asarray(target_variance).mean()
    return float(np.sqrt(np.asarray(variance).mean() / error)) if error > 0 else np.nan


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
