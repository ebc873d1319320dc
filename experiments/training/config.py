"""The trainer's settings. The defaults are table C.2 of the ProximalFM paper."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class OptimizerConfig:
    kind: Literal["adamw", "muon"] = "adamw"
    """Muon takes the hidden weight matrices and leaves the rest to AdamW."""
    learning_rate: float = 1e-4
    warmup_steps: int = 2500
    """A linear rise, then a cosine decay to zero at the last step."""
    weight_decay: float = 0.0
    clip_norm: float = 1.0
    not_muon: tuple[str, ...] = ("*head.output.*",)
    """Patterns of parameter names that Muon leaves alone."""

    def __post_init__(self) -> None:
        if min(self.learning_rate, self.clip_norm) <= 0 or self.warmup_steps < 0:
            raise ValueError(
                "learning_rate and clip_norm must be positive, warmup_steps not negative."
            )


@dataclass(frozen=True)
class ExecutionConfig:
    """Settings that leave the trained weights as they are, and so may change on resuming."""

    micro_batch: int = 16
    """Most examples that a device holds at once. Gradients accumulate over the rest."""
    remat: bool = False
    """Recompute each block's activations in the backward pass, to save memory."""
    quick_compile: bool = False
    """Compile sooner and run slower, for very short runs."""
    log_every: int = 20
    checkpoint_every: int = 200
    """Steps between validations. Each is followed by a checkpoint."""

    def __post_init__(self) -> None:
        if min(self.micro_batch, self.log_every, self.checkpoint_every) < 1:
            raise ValueError("micro_batch, log_every and checkpoint_every must be at least 1.")


@dataclass(frozen=True)
class Stage:
    until: float
    """The share of the steps at which it ends."""
    frozen: tuple[str, ...]
    """Patterns of parameter names that rest meanwhile."""


@dataclass(frozen=True)
class TrainerConfig:
    seed: int = 1234
    steps: int = 75_000
    batch_size: int = 64
    """Examples in a step, over all devices."""
    frozen: tuple[str, ...] = ()
    """Patterns of parameter names to keep fixed, such as 'backbone.row_blocks.*'."""
    stages: tuple[Stage, ...] = ()
    """In order. After the last, all that is not `frozen` learns."""
    optimizer: OptimizerConfig = OptimizerConfig()
    execution: ExecutionConfig = ExecutionConfig()

    def __post_init__(self) -> None:
        if min(self.steps, self.batch_size) < 1:
            raise ValueError("steps and batch_size must be at least 1.")
        ends = [0, *(stage.until for stage in self.stages), 1]
        if ends != sorted(ends):
            raise ValueError(f"The stages must end in order, between 0 and 1, not at {ends[1:-1]}.")
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"seed must lie between 0 and 2**32 - 1, got {self.seed}.")
