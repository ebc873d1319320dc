"""A whole pretraining run. The defaults are table C.2 of the ProximalFM paper."""

from dataclasses import dataclass
from itertools import pairwise

from experiments.training.config import TrainerConfig
from prior import EpisodeShape, PriorConfig
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.model import Precision
from proximal_jax.weights.store import Capacity


@dataclass(frozen=True)
class EpisodeConfig:
    context_edges: tuple[int, ...] = (64, 512, 1024, 1536, 2048)
    """Bounds of the context-length buckets. A step takes one bucket, and each compiles once."""
    bucket_weights: tuple[float, ...] = ()
    """How often each bucket is taken. By default, lengths are uniform over the whole range."""
    queries: int = 128
    replicates: int = 250
    validation_episodes: int = 500
    """Size of the frozen bank from the prior, which is logged and selects nothing."""

    def __post_init__(self) -> None:
        if len(self.context_edges) < 2 or any(a >= b for a, b in pairwise(self.context_edges)):
            raise ValueError(
                f"context_edges needs two or more rising values, got {self.context_edges}."
            )
        if len(self.weights) != len(self.buckets) or min(self.weights) <= 0:
            raise ValueError(f"bucket_weights needs {len(self.buckets)} positive values, or none.")
        if self.validation_episodes < 1:
            raise ValueError("validation_episodes must be at least 1.")

    def shape(self, min_rows: int, max_rows: int) -> EpisodeShape:
        return EpisodeShape(min_rows, max_rows, self.queries, self.replicates)

    @property
    def buckets(self) -> list[EpisodeShape]:
        first, *uppers = self.context_edges
        return [self.shape(low + 1, high) for low, high in pairwise([first - 1, *uppers])]

    @property
    def weights(self) -> tuple[float, ...]:
        return self.bucket_weights or tuple(b.max_rows - b.min_rows + 1 for b in self.buckets)


@dataclass(frozen=True)
class MechanismsConfig:
    """The bank of twelve realistic mechanisms that selects checkpoints (appendix C.4.1)."""

    episodes: int = 480
    replicates: int = 10_000
    contraction_episodes: int = 24
    """How many of the episodes are also scored on shorter contexts, for figure C.5."""
    lengths: tuple[int, ...] = ()
    """Context lengths that the episodes take in turn. By default, all have the longest."""

    def __post_init__(self) -> None:
        if min(self.episodes, self.replicates, self.contraction_episodes, *self.lengths) < 1:
            raise ValueError(f"Every count must be at least 1, got {self}.")


@dataclass(frozen=True)
class LossConfig:
    noise_aware: bool = True
    mean_penalty: float = 0.5
    initial_sigma: float = 0.5
    final_sigma: float = 0.01
    hold_steps: int = 500
    decay_steps: int = 3000

    def __post_init__(self) -> None:
        if min(self.initial_sigma, self.final_sigma, self.decay_steps) <= 0:
            raise ValueError("initial_sigma, final_sigma and decay_steps must be positive.")


@dataclass(frozen=True)
class PretrainingConfig(TrainerConfig):
    init: str = "scratch"
    """'scratch', 'tabicl' to fetch TabICLv2, or the path of its .ckpt or of exported weights."""
    precision: Precision = "bfloat16"
    """Of the network's arithmetic. Parameters and optimiser state are always float32."""
    network: NetworkConfig = NetworkConfig()
    prior: PriorConfig = PriorConfig()
    episodes: EpisodeConfig = EpisodeConfig()
    mechanisms: MechanismsConfig = MechanismsConfig()
    loss: LossConfig = LossConfig()

    @property
    def capacity(self) -> Capacity:
        rows = self.episodes.context_edges[-1]
        return Capacity(rows, self.prior.max_covariates, self.prior.max_proxies)

    @property
    def starts_from_tabicl(self) -> bool:
        return self.init == "tabicl" or self.init.endswith(".ckpt")
