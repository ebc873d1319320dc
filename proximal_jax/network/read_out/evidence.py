"""What the learned parts are told. No measure changes with the sign of the outcome or the arm."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Float

from proximal_jax.network.read_out.algebra import Scalar, Vector
from proximal_jax.network.read_out.bridge import Lost, Side
from proximal_jax.network.read_out.design import Sample
from proximal_jax.network.read_out.layout import Layout
from proximal_jax.network.read_out.ridge import Ridge
from proximal_jax.network.read_out.solver import OUTCOME_BRIDGE, Problem, Solution

OF_SAMPLE, OF_FEATURE, OF_TABLE = 7, 14, 77
"""How many measures there are of each. All are shifted and scaled to be of order 1."""
_TINY = 1e-8


class Evidence(NamedTuple):
    features: Float[Array, "features measures"]
    table: Float[Array, " measures"]


def asymmetries(sample: Sample) -> tuple[Scalar, Scalar]:
    """The outcome's skewness, and how far the treated outnumber the rest."""
    return sample.outcome**3 @ sample.shares, 2 * sample.treatment @ sample.shares - 1


def of_sample(sample: Sample) -> Float[Array, " measures"]:
    skew, lean = asymmetries(sample)
    tails = jnp.maximum(sample.outcome**4 @ sample.shares - skew**2, 1)  # 1 if it is binary.
    shapes = [jnp.log1p(skew**2), jnp.log(tails), 2 * lean**2, jnp.log(sample.n_rows / 512)]
    return jnp.concatenate([jnp.stack(shapes), jnp.log1p(sample.n_columns) - 1])


def _of_ridge(ridge: Ridge, power: Vector, typical: Vector) -> list[Vector]:
    precision = ridge.determined / jnp.diag(ridge.covariance)
    return [
        jnp.log1p(ridge.surprise(power)) - 0.5,
        ridge.determined,
        jnp.log(ridge.prior / typical) / 3,
        jnp.log(precision * typical + 1e-3) / 3,
    ]


def _of_proxy_features(
    own: Side, other: Side, others_lost: Lost, n_rows: Array, is_line: np.ndarray
) -> Float[Array, "measures features"]:
    return jnp.stack(
        [
            jnp.log1p(n_rows * is_line.astype(np.float32) @ own.correlations**2) / 2 - 1,
            jnp.log1p(n_rows * jnp.sum(own.correlations**2, axis=0)) / 2 - 1,
            jnp.log1p(n_rows * own.imbalance**2 / 4) - 0.5,
            jnp.log1p(others_lost.miss**2),
            jnp.arcsinh(n_rows * own.slopes * (other.unshrunk @ own.correlations)) / 2,
        ]
    )


def _geometry(
    own: Side, other: Side, lost: Lost, confounding: Scalar, n_rows: Array, is_line: np.ndarray
) -> Float[Array, " measures"]:
    """Lengths of a side's vectors, the angles between them, and its correlations' spectrum."""
    lines = own.correlations * np.outer(is_line, is_line)
    square = lines.T @ lines
    vectors = jnp.stack(
        [
            own.slopes * is_line,
            own.slopes * ~is_line,
            other.unshrunk @ lines,
            square @ own.slopes,
            lost.slopes,
            confounding * own.imbalance,
            confounding * other.imbalance @ lines,
        ]
    )
    products = vectors @ vectors.T
    lengths = jnp.sqrt(jnp.diag(products) + _TINY)
    cosines = (products / jnp.outer(lengths, lengths))[np.triu_indices(len(vectors), 1)]
    first, second, third = (jnp.sum(x**2) + _TINY for x in (lines, square, lines @ square))
    count = jnp.sum(own.is_real & is_line) * jnp.sum(other.is_real & is_line)
    spectrum = jnp.stack([n_rows * first / (count + 1), first**2 / second, third / second, first])
    return jnp.concatenate([jnp.log(lengths) / 2 + 1, cosines, jnp.log(spectrum + _TINY) / 2])


def of_solution(solution: Solution, problem: Problem, layout: Layout) -> Evidence:
    of_proxies, of_outcome, n_rows = solution.of_proxies, solution.of_outcome, problem.n_rows
    effect, is_line = layout.part("effect"), layout.is_line[layout.part("outcome proxy")]
    proxy_power, outcome_power = solution.powers(layout)
    score = solution.change[effect.stop : -1] @ solution.combinations @ jnp.array(OUTCOME_BRIDGE)
    by_covariates = [
        *_of_ridge(of_proxies, proxy_power, problem.typical[0, : effect.stop]),
        jnp.log1p(of_proxies.surprise(of_proxies.power(score[:, None]))) - 0.5,
    ]
    (z, w), (z_lost, w_lost), sign = solution.sides, solution.lost, solution.confounding
    by_proxies = [
        _of_proxy_features(*sides, n_rows, is_line) for sides in ((z, w, w_lost), (w, z, z_lost))
    ]
    features = [
        *_of_ridge(of_outcome, outcome_power, problem.typical[1]),
        block_diag(jnp.stack(by_covariates), jnp.hstack(by_proxies)),
    ]
    levels = jnp.append(solution.biases[0], of_outcome.coefficients[effect.start, 0])
    sizes = [
        jnp.log(n_rows / 512),
        jnp.log(solution.noise_sd),
        jnp.log(solution.level_variance + 1e-6) / 4 + 1,
        jnp.log(problem.gram[effect.start, effect.start] / n_rows + 1e-3) + 2,
        jnp.log1p(of_outcome.determined @ problem.is_real) - 2,
        sign**2,
    ]
    table = [
        *(_geometry(*sides, sign, n_rows, is_line) for sides in ((z, w, z_lost), (w, z, w_lost))),
        jnp.arcsinh(10 * sign * levels),
        jnp.stack(sizes),
    ]
    return Evidence(jnp.vstack(features).T, jnp.concatenate(table))
