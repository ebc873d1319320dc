"""Perceptrons trained on a quadratic form of their residuals, for NMMR.

No compiled shape depends on the number of rows, and the loss is an argument. So each architecture
is compiled once for all tables of one width, both statistics and any bandwidth.
"""

from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float

from baselines.base import Vector, in_chunks
from proximal_jax.layers.parameters import Parameters, parameters_of, with_parameters
from proximal_jax.study.coding import Matrix

STEPS_PER_CALL = 25
_FORWARD_ROWS = 2048
_ADAM = optax.scale_by_adam()


class Perceptron(nnx.Module):
    def __init__(self, sizes: tuple[int, ...], *, rngs: nnx.Rngs) -> None:
        self.layers = nnx.List(
            [nnx.Linear(*pair, precision="highest", rngs=rngs) for pair in pairwise((*sizes, 1))]
        )

    def __call__(self, x: Float[Array, "rows inputs"]) -> Float[Array, " rows"]:
        *hidden, output = self.layers
        for layer in hidden:
            x = nnx.relu(layer(x))
        return output(x)[:, 0]


@cache
def _abstract(sizes: tuple[int, ...]) -> Perceptron:
    return nnx.eval_shape(lambda: Perceptron(sizes, rngs=nnx.Rngs(0)))


@partial(jax.jit, static_argnames="sizes")
def _forward(parameters: Parameters, x: Array, sizes: tuple[int, ...]) -> Array:
    return with_parameters(_abstract(sizes), parameters)(x)


class Batches(NamedTuple):
    inputs: Float[Array, "steps batch inputs"]
    outcome: Float[Array, "steps batch"]
    forms: Float[Array, "steps batch batch"]
    """A step's loss is `residuals @ form @ residuals`."""
    n_steps: int
    """The steps after these are padding."""


@jax.jit
def moment_forms(
    conditions: Float[Array, "steps batch columns"],
    is_real: Bool[Array, "steps batch"],
    is_unbiased: bool,
) -> Float[Array, "steps batch batch"]:
    """Equation 50, for the kernel `exp(-d^2)` between the real rows of each batch."""
    squares = jnp.sum(conditions**2, axis=-1)
    products = jnp.einsum("sic,sjc->sij", conditions, conditions, precision="highest")
    kernel = jnp.exp(2 * products - squares[:, :, None] - squares[:, None])
    is_dropped = jnp.eye(is_real.shape[1], dtype=bool) & is_unbiased
    rows = is_real.sum(axis=1)[:, None, None]
    pairs = jnp.maximum(rows * (rows - is_unbiased), 1)
    return jnp.where(is_real[:, :, None] & is_real[:, None] & ~is_dropped, kernel / pairs, 0)


@partial(jax.jit, static_argnames="sizes")
def _train(state: Any, batches: Batches, rate: float, decay: float, sizes: tuple[int, ...]) -> Any:
    def step(index: Array, state: Any) -> Any:
        parameters, moments = state
        fitted, pull_back = jax.vjp(lambda p: _forward(p, batches.inputs[index], sizes), parameters)
        # The form is symmetric, so the loss's gradient needs one product with it, not two.
        slope = 2 * jnp.sum(batches.forms[index] * (fitted - batches.outcome[index]), axis=1)
        gradient = optax.tree.add_scale(pull_back(slope)[0], decay, parameters)
        direction, moments = _ADAM.update(gradient, moments)
        return optax.tree.add_scale(parameters, -rate, direction), moments

    return jax.lax.fori_loop(0, batches.n_steps, step, state)


class Bridge:
    """A perceptron and its optimiser. `sizes` are those of its input and its hidden layers."""

    def __init__(
        self, sizes: tuple[int, ...], rate: float, decay: float, rng: np.random.Generator
    ) -> None:
        self.sizes, self.rate, self.decay = sizes, rate, decay
        # PyTorch's default start, as in the paper. Drawing on the host saves compiling for it.
        shapes = {name: x.shape for name, x in parameters_of(_abstract(sizes)).items()}
        parameters = {}
        for name, shape in shapes.items():
            bound = shapes[name.replace("bias", "kernel")][0] ** -0.5
            parameters[name] = rng.uniform(-bound, bound, shape).astype(np.float32)
        zeros = jax.tree.map(np.zeros_like, parameters)
        self.state = parameters, optax.ScaleByAdamState(np.zeros((), np.int32), zeros, zeros)

    def train(self, batches: Batches) -> None:
        self.state = _train(self.state, batches, self.rate, self.decay, self.sizes)

    def __call__(self, inputs: Matrix) -> Vector:
        padded = np.pad(inputs.astype(np.float32), ((0, -len(inputs) % _FORWARD_ROWS), (0, 0)))
        parts = [_forward(self.state[0], x, self.sizes) for x in in_chunks(padded, _FORWARD_ROWS)]
        return np.concatenate(parts, dtype=np.float64)[: len(inputs)]
