"""Layer normalisation without a bias."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

Vectors = Float[Array, "vectors width"]
Scale = Float[Array, " width"]
Saved = tuple[Vectors, Float[Array, "vectors 1"], Scale]


def _forward(x: Vectors, scale: Scale) -> tuple[Vectors, Saved]:
    centred = x - x.mean(axis=-1, keepdims=True)
    precision = jax.lax.rsqrt(jnp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5)
    unit = centred * precision
    return unit * scale, (unit, precision, scale)


def _backward(saved: Saved, cotangent: Vectors) -> tuple[Vectors, Scale]:
    unit, precision, scale = saved
    scaled = cotangent * scale
    along = jnp.mean(scaled * unit, axis=-1, keepdims=True)
    gradient = (scaled - scaled.mean(axis=-1, keepdims=True) - unit * along) * precision
    return gradient, (cotangent * unit).sum(axis=0)


# The closed-form gradient makes fewer passes over the data than the automatic one.
@jax.custom_vjp
def _normalise(x: Vectors, scale: Scale) -> Vectors:
    return _forward(x, scale)[0]


_normalise.defvjp(_forward, _backward)


class LayerNorm(nnx.Module):
    def __init__(self, width: int) -> None:
        self.scale = nnx.Param(jnp.ones(width))

    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        wide = jnp.promote_types(x.dtype, jnp.float32)
        vectors = x.reshape(-1, x.shape[-1]).astype(wide)
        return _normalise(vectors, self.scale[...].astype(wide)).astype(x.dtype).reshape(x.shape)
