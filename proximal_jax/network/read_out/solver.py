"""One pass over a Gram matrix: the proxies' regression, the outcome's, and a bridge each way."""

from typing import NamedTuple

import jax.numpy as jnp
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Bool, Float, Int

from proximal_jax.network.read_out import bridge
from proximal_jax.network.read_out.algebra import (
    Scalar,
    Square,
    Vector,
    inverse_root,
    matmul,
    transposed,
)
from proximal_jax.network.read_out.bridge import Lost, Side
from proximal_jax.network.read_out.design import NUISANCE_PRIOR
from proximal_jax.network.read_out.layout import PARTS, Layout
from proximal_jax.network.read_out.ridge import Ridge, fit_ridge

Priors = Float[Array, "2 features"]
"""Variances in the proxies' regression, and in the outcome's."""
KNOBS = 2 + bridge.KNOBS
OUTCOME_BRIDGE = (-1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
"""Of the combinations: drop the treatment proxies' slopes, and restore the outcome proxies'."""
_REDUNDANT = 1e-2
"""A proxy feature that adds less variance than this is damped, and not made white."""


class Problem(NamedTuple):
    gram: Float[Array, "all all"]
    """Of the layout's features, followed by the outcome."""
    n_rows: Int[Array, ""]
    is_real: Bool[Array, " features"]
    typical: Priors


class Solution(NamedTuple):
    of_proxies: Ridge
    of_outcome: Ridge
    change: Float[Array, "all proxies"]
    """The outcome's regression takes these combinations of the features in the proxies' place."""
    noise_sd: Scalar
    sides: tuple[Side, Side]
    """The treatment proxies, then the outcome proxies."""
    lost: tuple[Lost, Lost]
    combinations: Float[Array, "proxies combinations"]
    """For each side: its slopes, its lost slopes, and the other's slopes carried over to it."""
    biases: Float[Array, "effect combinations"]
    """Each combination's contrast between the arms."""

    @property
    def level_variance(self) -> Scalar:
        """What doubt about the lost slopes adds to the variance of the effect at every row."""
        imbalance = self.noise_sd * self.sides[1].imbalance
        return jnp.maximum(imbalance @ self.lost[1].covariance @ imbalance, 0.0)

    @property
    def confounding(self) -> Scalar:
        """The sign of the bias that the proxies show, softened where they show little."""
        return jnp.tanh(20 * sum(side.imbalance @ side.slopes for side in self.sides))

    def powers(self, layout: Layout) -> tuple[Vector, Vector]:
        is_line = layout.is_line[len(self.of_proxies.prior) :]
        return (
            self.of_proxies.power(jnp.eye(len(is_line))[:, is_line]),
            self.of_outcome.power(jnp.eye(1)),
        )

    def next_priors(self, problem: Problem, layout: Layout) -> Priors:
        priors = problem.typical
        for i, (ridge, power) in enumerate(zip(self[:2], self.powers(layout), strict=True)):
            used = slice(len(power))
            step = ridge.next_prior(power, priors[i, used], layout.same_family[used, used])
            priors = priors.at[i, used].set(step)
        return priors


def pose(gram: Square, n_rows: Array, n_columns: Int[Array, " 3"], layout: Layout) -> Problem:
    typical = jnp.outer(jnp.array([NUISANCE_PRIOR, 1.0]), layout.typical_prior(n_columns))
    return Problem(gram, n_rows, layout.is_real(n_columns), typical)


def _whitener(covariance: Square) -> Square:
    return inverse_root(covariance + _REDUNDANT * jnp.eye(len(covariance))).T


def solve(
    problem: Problem, priors: Priors, knobs: Float[Array, "features knobs"], layout: Layout
) -> Solution:
    """Knobs are logarithms of factors: two on the priors, and the rest for the bridges."""
    gram, n_rows, is_real, _ = problem
    baseline, effect, z, w = map(layout.part, PARTS)
    proxies, of_z, of_w = (
        slice(z.start, w.stop),
        slice(z.stop - z.start),
        slice(z.stop - z.start, None),
    )
    priors = priors * jnp.exp(knobs[:, :2].T)

    of_proxies = fit_ridge(gram[:-1, :-1], priors[0, : effect.stop], n_rows)
    whitener = block_diag(*(_whitener(of_proxies.noise[side, side]) for side in (of_z, of_w)))
    correlations, means = (
        whitener.T @ of_proxies.noise @ whitener,
        of_proxies.coefficients @ whitener,
    )

    # The outcome is regressed on white proxies, less their mean given the covariates.
    change = jnp.zeros((len(gram), len(whitener))).at[baseline].set(-means[baseline])
    change = change.at[proxies].set(whitener)
    moved = gram.at[:, proxies].set(matmul(gram, change))
    moved = moved.at[proxies].set(matmul(transposed(change), moved))
    of_outcome = fit_ridge(moved, priors[1], n_rows)
    noise_sd = jnp.sqrt(of_outcome.noise[0, 0])
    slopes, variances = of_outcome.coefficients[:, 0] / noise_sd, jnp.diag(of_outcome.covariance)
    unshrunk = slopes * (1 + 1 / (n_rows * of_outcome.prior))

    z_side, w_side = (
        Side(
            slopes[at],
            variances[at],
            unshrunk[at],
            is_real[at],
            knobs[at, 2:],
            imbalance=means[effect.start, own],
            correlations=correlations[other, own],
        )
        for at, own, other in ((z, of_z, of_w), (w, of_w, of_z))
    )
    turns = ((z_side, w_side), (w_side, z_side))
    z_lost, w_lost = (
        bridge.lost_slopes(*turn, n_rows, layout.is_line[z], layout.same_family[z, z])
        for turn in turns
    )
    combinations = block_diag(
        *(
            jnp.stack([own.slopes, lost.slopes, other.slopes @ own.correlations], axis=1)
            for (own, other), lost in zip(turns, (z_lost, w_lost), strict=True)
        )
    )
    biases = noise_sd * means[effect] @ combinations
    return Solution(
        of_proxies, of_outcome, change, noise_sd, turns[0], (z_lost, w_lost), combinations, biases
    )
