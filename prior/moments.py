"""Column statistics that are measured once, on a model's calibration sample, and then reused."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from prior.episode import Block

_MIN_SD = 1e-6
# A frozen scale does not bound later rows, and repeated squaring would overflow on an outlier.
_MAX_SCORE = 100.0


class Moments(NamedTuple):
    mean: Float[Array, "*batch columns 1"]
    sd: Float[Array, "*batch columns 1"]

    @classmethod
    def of(cls, block: Block, where: Bool[Array, "columns rows"] | None = None) -> Self:
        mean = block.mean(axis=-1, keepdims=True, where=where)
        sd = block.std(axis=-1, ddof=1, keepdims=True, where=where)
        return cls(mean, jnp.maximum(sd, _MIN_SD))

    def standardise(self, block: Block) -> Block:
        return jnp.clip((block - self.mean) * (1 / self.sd), -_MAX_SCORE, _MAX_SCORE)
