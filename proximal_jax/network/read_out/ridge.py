"""Bayesian linear regression from a Gram matrix, and what it says about its own prior."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from proximal_jax.network.read_out.algebra import Square, Vector, solve_positive

_JITTER = 1e-4
"""As a share of the diagonal. It keeps collinear features solvable in float32."""
_LEAST_NOISE = 1e-3
"""As a share of a target's mean square."""
_PRIOR_COUNT = 1.0
_TINY = 1e-6


class Ridge(NamedTuple):
    prior: Vector
    """Like `covariance`, in units of a target's noise variance."""
    covariance: Square
    coefficients: Float[Array, "features targets"]
    noise: Float[Array, "targets targets"]
    determined: Vector
    """The share of each coefficient that the data fix, and not the prior."""

    def power(self, targets: Float[Array, "targets directions"]) -> Vector:
        """Squared coefficients over the noise, averaged over some combinations of the targets."""
        noise = jnp.sum(targets * (self.noise @ targets), axis=0)
        squares = (self.coefficients @ targets) ** 2 / jnp.maximum(noise, _TINY)
        return squares.sum(axis=1) / jnp.maximum(jnp.sum(noise > 2 * _TINY), 1)

    def surprise(self, power: Vector) -> Vector:
        """The squared z-score that each feature would have, were it alone left unshrunk."""
        return power / (jnp.diag(self.covariance) * self.determined)

    def next_prior(self, power: Vector, typical: Vector, same_family: np.ndarray) -> Vector:
        """MacKay's step towards the largest evidence, with one multiple for each family."""
        found, expected = same_family @ (power / typical), same_family @ self.determined
        return typical * (found + _PRIOR_COUNT) / (expected + _PRIOR_COUNT)


def fit_ridge(moments: Float[Array, "all all"], prior: Vector, n_rows: Int[Array, ""]) -> Ridge:
    """`moments` is the Gram matrix of the features followed by the targets."""
    size = len(prior)
    gram, cross, squares = moments[:size, :size], moments[:size, size:], moments[size:, size:]
    precision = gram + jnp.diag(1 / prior + _JITTER * jnp.diag(gram))
    covariance, coefficients, explained = solve_positive(precision, cross)
    floor = jnp.diag(_LEAST_NOISE * jnp.diag(squares) + _TINY * n_rows)
    noise = (squares - explained + floor) / n_rows
    determined = jnp.clip(jnp.sum(covariance * gram, axis=1), _TINY, 1.0)
    return Ridge(prior, covariance, coefficients, noise, determined)
