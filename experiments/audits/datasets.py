"""Whole datasets from a prior, hidden variables included."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Key

from prior import PriorConfig
from prior.episode import Dimensions, InputShares, NoiseKeys, Units
from prior.generator import fast_key
from prior.sampler import FAMILIES

Matrix = Float[np.ndarray, "rows columns"]
Vector = Float[np.ndarray, " rows"]
_FEWEST_ROWS = 64


class Dataset(NamedTuple):
    blocks: dict[str, Matrix]
    """X, U, Z and W, without padding."""
    propensity: Vector
    treatment: Bool[np.ndarray, " rows"]
    outcomes: Float[np.ndarray, "2 rows"]
    shares: InputShares

    @property
    def outcome(self) -> Vector:
        return np.where(self.treatment, self.outcomes[1], self.outcomes[0])

    def columns(self, names: str) -> Matrix:
        """The named blocks side by side. A is the treatment."""
        blocks = self.blocks | {"A": self.treatment[:, None]}
        return np.hstack([blocks[name] for name in names])


@partial(jax.jit, static_argnums=(1, 2, 3))
def _simulate(
    key: Key[Array, ""], family: str, config: PriorConfig, n_rows: int
) -> tuple[Array, Dimensions, InputShares, Units]:
    key_model, key_units = jax.random.split(fast_key(key))
    with jax.default_matmul_precision("highest"):
        model = FAMILIES[family](key_model, config)
        units = model.simulate(NoiseKeys.split(key_units), n_rows)
    return model.valid, model.dimensions, model.input_shares, units


@dataclass(frozen=True)
class Source:
    """An endless list of datasets. Each depends on these settings and its index alone."""

    prior: PriorConfig
    rows: int = 1024
    seed: int = 0

    def __post_init__(self) -> None:
        if self.rows < _FEWEST_ROWS or not 0 <= self.seed < 2**32:
            raise ValueError(
                f"An audit needs at least {_FEWEST_ROWS} rows and a seed from 0 to 2**32 - 1, "
                f"got {self.rows} and {self.seed}."
            )

    def draw(self, index: int) -> Dataset | None:
        """None where the prior found no valid model, or the outcome is constant."""
        rng, weights = np.random.default_rng([self.seed, index]), asdict(self.prior.families)
        family = rng.choice([*weights], p=np.array([*weights.values()]) / sum(weights.values()))
        key = jax.random.fold_in(jax.random.key(self.seed), index)
        valid, counts, shares, units = jax.device_get(
            _simulate(key, str(family), self.prior, self.rows)
        )
        *padded, propensity, outcomes = (np.asarray(part, float) for part in units)
        blocks = {name: x[:n].T for name, x, n in zip("XUZW", padded, counts, strict=True)}
        dataset = Dataset(blocks, propensity, rng.random(self.rows) < propensity, outcomes, shares)
        is_finite = all(np.isfinite(part).all() for part in units)
        return dataset if valid and is_finite and np.ptp(dataset.outcome) > 0 else None
