"""Everything that decides a run of the router's trainer."""

from dataclasses import dataclass, field

from experiments.configuration import BUNDLED
from experiments.routing.banks import Cell
from experiments.training.config import TrainerConfig
from proximal_jax.router.learned.config import RouterConfig

CONFIGS = BUNDLED / "router"


@dataclass(frozen=True)
class DataConfig:
    training: dict[str, int]
    """Examples of each scenario, at the paper's 64 to 128 units."""
    sizes: dict[str, float] = field(
        default_factory=lambda: {"short": 0.1, "paper": 1.0, "medium": 0.2, "long": 0.15}
    )
    """Multiplies those counts, at each size."""
    development: int = 150
    """Examples of each scenario and of each held-out family, which choose the checkpoint."""

    @property
    def counts(self) -> dict[Cell, int]:
        return {
            Cell(scenario, size): round(count * share)
            for scenario, count in self.training.items()
            for size, share in self.sizes.items()
        }


@dataclass(frozen=True)
class ObjectiveConfig:
    harm: float = 3.0
    """What a correction that adds error costs, over what one that removes as much earns.

    Near 1, the residual learns the simulator's range of effects, and shrinks any larger one.
    """
    diffusion: float = 0.01
    """The cost of the entropy of the experts' weights."""


@dataclass(frozen=True)
class Constraints:
    """A checkpoint that breaks one of these is never the best."""

    most_harm: float = 0.005
    """The share that the residual may add to the compiled estimate's error."""
    most_false_splits: float = 0.3
    fewest_experts: float = 3.0
    """The exponential of the entropy of the mean weights."""


@dataclass(frozen=True, kw_only=True)
class RouterTrainingConfig(TrainerConfig):
    data: DataConfig
    network: RouterConfig = RouterConfig()
    objective: ObjectiveConfig = ObjectiveConfig()
    constraints: Constraints = Constraints()
