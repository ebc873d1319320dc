"""What noise in one set of proxies took from its slopes, judged by what the other still predicts.

The equation is `other's slopes = correlations @ lost + noise`. With weak proxies it is too noisy
alone, so it is solved under a normal prior, centred on a multiple of the slopes that were kept.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from proximal_jax.network.read_out.algebra import Square, Vector, solve_positive

KNOBS = 4
_CENTRE = 0.6
"""The multiple, times the correlation between the sets. Equally good sets would have 1."""
_SHARED, _OWN = 0.7, 0.3
"""The prior's standard deviation along its centre, and its variance in each slope, as shares."""
_CURVED_NOISE = 4.0
_JITTER = 1e-5


class Side(NamedTuple):
    """One set of proxies, as features that are white given the covariates and the arm."""

    slopes: Vector
    """In the outcome's regression, over the standard deviation of its noise."""
    slope_variances: Vector
    unshrunk: Vector
    is_real: Bool[Array, " features"]
    knobs: Float[Array, "features knobs"]
    """Logarithms of factors on the prior's three parts, and on the noise of its own equations."""
    imbalance: Vector
    """The mean difference between the arms."""
    correlations: Float[Array, "other features"]


class Lost(NamedTuple):
    slopes: Vector
    covariance: Square
    miss: Vector
    """What the other side's slopes hold that these do not account for, in standard errors."""


def lost_slopes(
    own: Side,
    other: Side,
    n_rows: Int[Array, ""],
    is_line: Bool[np.ndarray, " features"],
    same_family: Float[np.ndarray, "features features"],
) -> Lost:
    centre, spread, shared, _ = jnp.exp(own.knobs).T
    variances, lines = (
        own.slope_variances * own.is_real,
        own.correlations * np.outer(is_line, is_line),
    )
    power = own.slopes**2 + variances
    explained = jnp.sum((lines @ own.slopes) ** 2) + jnp.sum(lines**2 * variances)
    multiple = _CENTRE / jnp.sqrt(explained / (power @ is_line + 1e-8) + 4 / n_rows)

    mean = centre * multiple * own.slopes
    typical = same_family @ power / jnp.maximum(same_family @ own.is_real.astype(float), 1)
    along = _SHARED * shared * mean
    prior = jnp.diag(_OWN * spread * multiple**2 * typical) + jnp.outer(along, along)
    # The correlations are estimates too, and their error grows with what they multiply.
    noise = jnp.exp(other.knobs[:, -1]) * jnp.where(is_line, 1, _CURVED_NOISE) * (1 + mean @ mean)
    reach = prior @ own.correlations.T
    predicted = own.correlations @ reach
    total = predicted + jnp.diag(noise / n_rows + _JITTER * jnp.diag(predicted))
    _, gain, learned = solve_positive(total, reach.T)
    lost = mean + (other.unshrunk - own.correlations @ mean) @ gain
    miss = (other.unshrunk - own.correlations @ lost) * jnp.sqrt(n_rows / (1 + lost @ lost))
    return Lost(lost, prior - learned, miss)
