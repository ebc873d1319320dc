"""What the prior returns, and the interface that each family of models implements.

Inside the simulators a block of variables is laid out as (columns, rows), so that arithmetic
vectorises along the long axis. An `Episode` has the usual (rows, columns).
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import jax
from jaxtyping import Array, Bool, Float, Int, Key

Block = Float[Array, "columns rows"]


@dataclass(frozen=True)
class EpisodeShape:
    """How much is drawn from a model. It never changes the model itself."""

    min_rows: int = 64
    max_rows: int = 2048
    queries: int = 128
    replicates: int = 250

    def __post_init__(self) -> None:
        if not 2 <= self.min_rows <= self.max_rows or self.queries < 1 or self.replicates < 1:
            raise ValueError(
                f"An episode needs 2 <= min_rows <= max_rows, a query and a replicate, got {self}."
            )


class Episode(NamedTuple):
    """One observational table with its true effects. Real rows and columns precede zero padding."""

    covariates: Float[Array, "*batch rows covariates"]
    treatment_proxies: Float[Array, "*batch rows proxies"]
    outcome_proxies: Float[Array, "*batch rows proxies"]
    treatment: Bool[Array, "*batch rows"]
    outcome: Float[Array, "*batch rows"]
    n_rows: Int[Array, "*batch"]
    n_columns: Int[Array, "*batch 3"]
    """Real covariates, treatment proxies and outcome proxies."""
    queries: Float[Array, "*batch queries covariates"]
    cate: Float[Array, "*batch queries"]
    cate_variance: Float[Array, "*batch queries"]
    """Monte Carlo variance of `cate`."""
    valid: Bool[Array, "*batch"]
    """False where every attempt at a model failed. Such an episode holds zeros."""


class Dimensions(NamedTuple):
    """Number of real columns in each block."""

    covariates: Int[Array, ""]
    confounders: Int[Array, ""]
    treatment_proxies: Int[Array, ""]
    outcome_proxies: Int[Array, ""]


class NoiseKeys(NamedTuple):
    """One source of exogenous noise per variable: replace one to intervene on it."""

    covariates: Key[Array, ""]
    confounders: Key[Array, ""]
    treatment_proxies: Key[Array, ""]
    outcome_proxies: Key[Array, ""]
    treatment: Key[Array, ""]
    outcomes: Key[Array, ""]

    @classmethod
    def split(cls, key: Key[Array, ""]) -> Self:
        return cls(*jax.random.split(key, len(cls._fields)))


class Units(NamedTuple):
    """Everything about a sample of units, hidden variables included."""

    covariates: Block
    confounders: Block
    treatment_proxies: Block
    outcome_proxies: Block
    propensity: Float[Array, " rows"]
    outcomes: Float[Array, "2 rows"]
    """Potential outcomes, untreated first."""


class InputShares(NamedTuple):
    """How much of an equation's input one source supplies. Audits group models by these."""

    confounders_in_treatment: Float[Array, ""]
    confounders_in_outcome: Float[Array, ""]
    noise_in_treatment_proxies: Float[Array, ""]
    noise_in_outcome_proxies: Float[Array, ""]


class CausalModel(Protocol):
    """A structural causal model with every statistic fixed, so that its rows are independent."""

    @property
    def dimensions(self) -> Dimensions: ...

    @property
    def valid(self) -> Bool[Array, ""]: ...

    @property
    def input_shares(self) -> InputShares: ...

    def simulate(self, keys: NoiseKeys, n_rows: int) -> Units:
        """Draw whole units. A longer sample extends a shorter one."""

    def effects(self, keys: NoiseKeys, covariates: Block) -> Float[Array, " rows"]:
        """Draw one individual treatment effect at each given row of covariates."""
