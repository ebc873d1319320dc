"""Small dense linear algebra, with gradients that are cheap on a CPU."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

Scalar = Float[Array, ""]
Vector = Float[Array, " features"]
Square = Float[Array, "features features"]


def transposed(matrix: Float[Array, "rows columns"]) -> Float[Array, "columns rows"]:
    """XLA would fold a plain transpose into the next product, which then runs far slower."""
    return jax.lax.optimization_barrier(matrix.T)


@jax.custom_vjp
def matmul(left: Float[Array, "m k"], right: Float[Array, "k n"]) -> Float[Array, "m n"]:
    return left @ right


# Backward rules are traced outside the caller's choice of precision.
@jax.default_matmul_precision("highest")
def _matmul_backward(sides: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    return cotangent @ sides[1].T, transposed(sides[0]) @ cotangent


matmul.defvjp(lambda *sides: (matmul(*sides), sides), _matmul_backward)


def inverse_root(matrix: Square) -> Square:
    """The lower triangular R for which R @ matrix @ R.T is the identity."""
    return solve_triangular(jnp.linalg.cholesky(matrix), jnp.eye(len(matrix)), lower=True)


class Solved(NamedTuple):
    inverse: Square
    solution: Float[Array, "features targets"]
    explained: Float[Array, "targets targets"]
    """`right.T @ solution`, formed as a square. Through the inverse, float32 would ruin it."""


@jax.custom_vjp
def solve_positive(matrix: Square, right: Float[Array, "features targets"]) -> Solved:
    root = inverse_root(matrix)
    upper, half = transposed(root), root @ right
    return Solved(upper @ root, upper @ half, transposed(half) @ half)


@jax.default_matmul_precision("highest")
def _solve_backward(found: Solved, cotangent: Solved) -> tuple[Square, Array]:
    """A few products, where differentiating the factorisation takes several triangular solves."""
    through = found.inverse @ cotangent.solution + found.solution @ cotangent.explained
    of_matrix = found.inverse @ cotangent.inverse @ found.inverse + through @ found.solution.T
    return -of_matrix, through + found.solution @ cotangent.explained.T


solve_positive.defvjp(lambda *system: (solve_positive(*system),) * 2, _solve_backward)
