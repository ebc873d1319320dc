"""Functions of standardised columns. Rows lie along the last axis, so that they vectorise."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Float

from proximal_jax.network.read_out.layout import CURVES, pairs

Columns = Float[Array, "columns rows"]
Row = Float[Array, " rows"]
_MARGIN, _FARTHEST = 0.5, 8.0
_PROPENSITY_FLOOR = 0.03


def _curves(columns: Columns, count: int) -> Float[Array, "count columns rows"]:
    """The square, then ever shorter waves: Chebyshev polynomials of the squashed column."""
    squashed = jnp.tanh(0.7 * columns)
    waves = [jnp.ones_like(columns), squashed]
    while len(waves) < count:
        waves.append(2 * squashed * waves[-1] - waves[-2])
    return jnp.stack([columns**2 / 2, 3 * squashed, *waves[2:]])


class Curves(NamedTuple):
    """Each column's curves, centred and less their slope on it."""

    low: Float[Array, "columns 1"]
    high: Float[Array, "columns 1"]
    means: Float[Array, "count columns 1"]
    slopes: Float[Array, "count columns 1"]

    @classmethod
    def fit(cls, columns: Columns, shares: Row, count: int) -> Self:
        low = jnp.maximum(columns.min(axis=1, keepdims=True) - _MARGIN, -_FARTHEST)
        high = jnp.minimum(columns.max(axis=1, keepdims=True) + _MARGIN, _FARTHEST)
        held = jnp.clip(columns, low, high)
        curves = _curves(held, count)
        spread = jnp.maximum(held**2 @ shares, 1e-6)
        slopes = (curves * held) @ shares / spread
        return cls(low, high, (curves @ shares)[..., None], slopes[..., None])

    def held(self, columns: Columns) -> Columns:
        """Curves go flat just past a column's range."""
        return jnp.clip(columns, self.low, self.high)

    def __call__(self, columns: Columns) -> Columns:
        held = self.held(columns)
        return jnp.vstack([*(_curves(held, len(self.means)) - self.means - self.slopes * held)])


class Expansion(NamedTuple):
    """A constant, then centred lines, curves and products of pairs."""

    curves: Curves
    product_means: Float[Array, "pairs 1"]

    @classmethod
    def fit(cls, x: Columns, shares: Row) -> Self:
        curves = Curves.fit(x, shares, CURVES)
        return cls(curves, (curves.held(x)[pairs(len(x))].prod(axis=1) @ shares)[:, None])

    def __call__(self, x: Columns) -> Columns:
        products = self.curves.held(x)[pairs(len(x))].prod(axis=1) - self.product_means
        return jnp.vstack([jnp.ones((1, x.shape[1])), x, self.curves(x), products])


class Nuisances(NamedTuple):
    propensity: Row
    mean_outcome: Row

    @classmethod
    def of(cls, expanded: Columns, coefficients: Float[Array, "2 expanded"]) -> Self:
        propensity, outcome = coefficients @ expanded
        return cls(jnp.clip(propensity, _PROPENSITY_FLOOR, 1 - _PROPENSITY_FLOOR), outcome)

    @property
    def lean(self) -> Row:
        return 4 * self.propensity - 2

    @property
    def level(self) -> Row:
        return 3 * jnp.tanh(self.mean_outcome / 3)

    @property
    def scores(self) -> Columns:
        """Bias tends to follow the propensity, and an effect behind a link to follow the mean."""
        return jnp.stack([self.lean, self.lean**2, self.level, self.level**2])


class Basis(NamedTuple):
    """The regressors of the effect. The baseline takes all but the scores at their end."""

    expansion: Expansion
    nuisances: Float[Array, "2 expanded"]
    directions: Float[Array, "3 covariates"]
    """Along which the treatment, the outcome and the effect rise fastest."""
    bends: Curves
    """Along those directions."""
    score_means: Float[Array, "scores 1"]

    def __call__(self, x: Columns) -> tuple[Columns, Nuisances]:
        expanded = self.expansion(x)
        nuisances, bends = Nuisances.of(expanded, self.nuisances), self.bends(self.directions @ x)
        return jnp.vstack([expanded, bends, nuisances.scores - self.score_means]), nuisances
