"""The pre-norm transformer block of TabICLv2, with its rotary positions and scalable softmax.

Every layer computes in the precision of its input, whatever that of its parameters.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from proximal_jax.layers.attention import Memory, Queries, attend
from proximal_jax.layers.norm import LayerNorm
from proximal_jax.layers.products import product

Tokens = Float[Array, "*batch length width"]


class Linear(nnx.Module):
    def __init__(self, inputs: int, outputs: int, *, gain: float = 1.0, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(rngs.normal((inputs, outputs)) * (gain / math.sqrt(inputs)))
        self.bias = nnx.Param(jnp.zeros(outputs))
        self.operands: str | None = None

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        flat = product(x.reshape(-1, x.shape[-1]), self.kernel[...], self.operands or x.dtype)
        return (flat + self.bias[...]).astype(x.dtype).reshape(*x.shape[:-1], -1)


def _gelu_slope(x: Array) -> Array:
    return 0.5 * (1 + jax.lax.erf(x * math.sqrt(0.5))) + x * jnp.exp(-0.5 * x * x) / math.sqrt(
        math.tau
    )


@jax.custom_jvp
def _gelu(x: Array) -> Array:
    return x * 0.5 * (1 + jax.lax.erf(x * math.sqrt(0.5)))


# The backward pass then keeps one array, where the automatic derivative keeps three.
_gelu.defjvps(lambda tangent, _, x: tangent * _gelu_slope(x))


class Perceptron(nnx.Module):
    """Linear, exact GELU, linear. `gain` scales the second layer's initial weights."""

    def __init__(
        self, inputs: int, hidden: int, outputs: int, *, gain: float = 1.0, rngs: nnx.Rngs
    ) -> None:
        self.hidden = Linear(inputs, hidden, rngs=rngs)
        self.output = Linear(hidden, outputs, gain=gain, rngs=rngs)

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        return self.output(_gelu(self.hidden(x)))


class ScalableSoftmax(nnx.Module):
    """Rescale queries by the number of keys, so that attention can stay sharp as keys multiply."""

    def __init__(self, heads: int, depth: int, hidden: int, *, rngs: nnx.Rngs) -> None:
        self.by_length = Perceptron(1, hidden, heads * depth, gain=0.0, rngs=rngs)
        self.by_length.output.bias[...] = jnp.ones(heads * depth)
        self.by_query = Perceptron(depth, hidden, depth, gain=0.0, rngs=rngs)

    def __call__(self, query: Queries, n_keys: Int[Array, "*#batch"]) -> Queries:
        wide = jnp.promote_types(query.dtype, jnp.float32)
        scale = self.by_length(jnp.log(jnp.maximum(n_keys, 1).astype(wide))[..., None])
        scale = scale.reshape(*n_keys.shape, query.shape[-3], 1, -1).astype(query.dtype)
        return query * scale * (1 + jnp.tanh(self.by_query(query)))


def rope_frequencies(depth: int, base: float) -> Float[np.ndarray, " half"]:
    """Rounded as TabICLv2 stores them."""
    return 1 / (base ** (np.arange(0, depth, 2) / depth)).astype(np.float32)


def _rotate(x: Queries, base: float) -> Queries:
    """Rotary positions that pair each component in a head's first half with one in its second."""
    angle = np.arange(x.shape[-2])[:, None] * rope_frequencies(x.shape[-1], base)
    cos, sin = np.cos(angle).astype(x.dtype), np.sin(angle).astype(x.dtype)
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


class Block(nnx.Module):
    """`block(x, block.remember(c, n))` lets `x` attend to the first `n` tokens of `c`."""

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        expansion: int,
        softmax_hidden: int | None = None,
        rope_base: float | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        self.heads, self.rope_base = heads, rope_base
        self.operands: str | None = None
        self.attention_norm = LayerNorm(width)
        self.query = Linear(width, width, rngs=rngs)
        self.key = Linear(width, width, rngs=rngs)
        self.value = Linear(width, width, rngs=rngs)
        self.output = Linear(width, width, gain=0.5, rngs=rngs)
        self.feedforward_norm = LayerNorm(width)
        self.feedforward = Perceptron(width, expansion * width, width, gain=0.5, rngs=rngs)
        self.softmax = (
            ScalableSoftmax(heads, width // heads, softmax_hidden, rngs=rngs)
            if softmax_hidden
            else None
        )

    def _by_head(self, tokens: Tokens) -> Queries:
        return tokens.reshape(*tokens.shape[:-1], self.heads, -1).swapaxes(-2, -3)

    def _positioned(self, tokens: Tokens) -> Queries:
        heads = self._by_head(tokens)
        return _rotate(heads, self.rope_base) if self.rope_base else heads

    def remember(self, tokens: Tokens, length: Int[Array, "*#batch"]) -> Memory:
        normed = self.attention_norm(tokens)
        key, value = self._positioned(self.key(normed)), self._by_head(self.value(normed))
        return Memory(key, value, length)

    def __call__(self, tokens: Tokens, memory: Memory) -> Tokens:
        query = self._positioned(self.query(self.attention_norm(tokens)))
        if self.softmax is not None:
            query = self.softmax(query, memory.length)
        attended = attend(query, *memory, self.operands).swapaxes(-2, -3).reshape(tokens.shape)
        tokens = tokens + self.output(attended)
        return tokens + self.feedforward(self.feedforward_norm(tokens))
