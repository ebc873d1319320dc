"""What goes into the network and what comes out. A kept program needs these, and not Flax."""

from typing import Literal, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from proximal_jax.layers.attention import Memory
from proximal_jax.network.read_out.algebra import Scalar
from proximal_jax.network.read_out.basis import Basis

Precision = Literal["bfloat16", "float32"]
_MAX_SCORE = 100.0


class Table(NamedTuple):
    """Covariates, treatment proxies and outcome proxies side by side, then any padding."""

    values: Float[Array, "batch rows columns"]
    treatment: Bool[Array, "batch rows"]
    outcome: Float[Array, "batch rows"]
    n_rows: Int[Array, " batch"]
    n_columns: Int[Array, "batch 3"]


class Encoding(NamedTuple):
    """All that a query needs to know about a table."""

    columns: list[Memory]
    rows: list[Memory]
    n_columns: Int[Array, "batch 3"]


class Scale(NamedTuple):
    """Mean and standard deviation of each column over the real context rows."""

    mean: Float[Array, "batch 1 columns"]
    sd: Float[Array, "batch 1 columns"]

    def apply(
        self,
        values: Float[Array, "batch rows columns"],
        is_real: Bool[Array, "batch #rows #columns"],
    ) -> Float[Array, "batch rows columns"]:
        columns = values.shape[-1]
        scores = (values - self.mean[..., :columns]) / self.sd[..., :columns]
        return jnp.where(is_real, jnp.clip(scores, -_MAX_SCORE, _MAX_SCORE), 0.0)


class Fit(NamedTuple):
    """All that a query needs. Effects are coefficients of the basis, whose first is the mean."""

    basis: Basis
    effect: Float[Array, " effect"]
    """By regression on the proxies."""
    bias: Float[Array, " effect"]
    covariance: Float[Array, "effect effect"]
    level_variance: Scalar
    signs: Float[Array, " 3"]
    """Of the confounding, the outcome's skew and the commoner arm."""
    summary: Float[Array, " width"]


class Context(NamedTuple):
    """An encoded table."""

    encoding: Encoding | None
    fit: Fit | None
    columns: Scale
    n_covariates: Int[Array, " batch"]
    outcome_sd: Float[Array, " batch"]


class Prediction(NamedTuple):
    """A histogram of `(effect - centre) / scale`, with effects in SDs of the outcome."""

    logits: Float[Array, "batch queries bins"]
    centre: Float[Array, "batch queries"]
    scale: Float[Array, "batch queries"]
