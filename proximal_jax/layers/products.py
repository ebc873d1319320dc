"""The one matrix product of the networks."""

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float


def product(
    left: Float[Array, "*batch m k"], right: Float[Array, "*batch k n"], operands: DTypeLike
) -> Float[Array, "*batch m n"]:
    """Round both sides to `operands`, and no further on any device. Sums are float32 or wider."""
    wide = jnp.promote_types(operands, jnp.float32)
    precision = "highest" if wide == operands else "default"
    left, right = left.astype(operands), right.astype(operands)
    return jnp.matmul(left, right, precision=precision, preferred_element_type=wide)
