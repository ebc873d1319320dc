"""The optimiser, and which parameters it may change."""

from fnmatch import fnmatchcase

import jax.numpy as jnp
import optax
from jaxtyping import Array, Int

from experiments.training.config import TrainerConfig
from proximal_jax.layers.parameters import Parameters

_SMALLEST_MUON_SIDE = 16


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def trainable(parameters: Parameters, frozen: tuple[str, ...]) -> Parameters:
    for pattern in frozen:
        if not any(fnmatchcase(name, pattern) for name in parameters):
            raise ValueError(
                f"The frozen pattern {pattern!r} matches no parameter. "
                f"Names look like {min(parameters)!r}."
            )
    free = {name: value for name, value in parameters.items() if not _matches(name, frozen)}
    if not free:
        raise ValueError(f"frozen={frozen} leaves nothing to train.")
    return free


def staged(updates: Parameters, config: TrainerConfig, step: Int[Array, ""]) -> Parameters:
    """Without those of resting parameters, which momentum and weight decay would still move."""
    start = 0
    for stage in config.stages:
        end, learning = round(stage.until * config.steps), trainable(updates, stage.frozen)
        is_now = (start <= step) & (step < end)
        resting = {n: jnp.where(is_now, 0, x) for n, x in updates.items() if n not in learning}
        updates, start = updates | resting, end
    return updates


def learning_rate(config: TrainerConfig) -> optax.Schedule:
    peak, warmup = config.optimizer.learning_rate, config.optimizer.warmup_steps
    # Counting from 1 gives the first and the last step a rate above zero.
    curve = optax.warmup_cosine_decay_schedule(0.0, peak, warmup, max(config.steps, warmup) + 1)
    return lambda step: curve(step + 1)


def build_optimizer(config: TrainerConfig) -> optax.GradientTransformation:
    settings, rate = config.optimizer, learning_rate(config)

    def label(parameters: Parameters) -> dict[str, str]:
        return {
            name: settings.kind
            if name.endswith(".kernel")
            and min(value.shape) >= _SMALLEST_MUON_SIDE
            and not _matches(name, settings.not_muon)
            else "adamw"
            for name, value in parameters.items()
        }

    rules = {
        "adamw": optax.adamw(rate, weight_decay=settings.weight_decay),
        "muon": optax.contrib.muon(rate, weight_decay=settings.weight_decay, consistent_rms=0.2),
    }
    return optax.chain(optax.clip_by_global_norm(settings.clip_norm), optax.partition(rules, label))
