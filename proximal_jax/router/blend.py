"""Weighing the proximal experts against the bridge, the one whose error vanishes with more rows.

An expert's weight falls as it strays from the bridge, measured in the bridge's own standard errors.
Where it is biased, more rows therefore take it out. The average effect and the shape about that
average are weighed apart, since an expert can be good at one alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from proximal_jax.experts.proximal.bridge import Bridge, Coefficients
from proximal_jax.experts.proximal.panel import ANCHOR, LEVEL_EXPERTS, SHAPE_EXPERTS
from proximal_jax.study.coding import Matrix

REFERENCE_ROWS = 512


class Trust(NamedTuple):
    """An expert's log weight, beside the bridge's zero."""

    base: float
    per_log_rows: float
    per_distance: float


@dataclass(frozen=True)
class BlendRule:
    level: dict[str, Trust]
    shape: dict[str, Trust]


class Distances(NamedTuple):
    """Squared, from the bridge and over its variance. Infinite for an expert that did not run."""

    level: Float[np.ndarray, "*batch level_experts"]
    shape: Float[np.ndarray, "*batch shape_experts"]


class Blend(NamedTuple):
    effect: Coefficients
    level_weights: dict[str, float]
    shape_weights: dict[str, float]
    distances: Distances


def measure_distances(
    opinions: dict[str, Coefficients], bridge: Bridge, second_moments: Matrix
) -> Distances:
    """`second_moments` are those of the basis over the table's rows."""
    gaps = {name: opinion - bridge.effect for name, opinion in opinions.items()}
    spread = second_moments[1:, 1:]
    level_variance = bridge.covariance[0, 0] + bridge.level_variance + 1e-12
    shape_variance = np.sum(spread * bridge.covariance[1:, 1:]) + 1e-12
    level = [gaps[n][0] ** 2 if n in gaps else np.inf for n in LEVEL_EXPERTS]
    shape = [gaps[n][1:] @ spread @ gaps[n][1:] if n in gaps else np.inf for n in SHAPE_EXPERTS]
    return Distances(np.array(level) / level_variance, np.array(shape) / shape_variance)


def weigh(
    trust: Float[np.ndarray, "experts 3"],
    distances: Float[np.ndarray, "*batch experts"],
    rows: np.ndarray,
) -> Float[np.ndarray, "*batch experts"]:
    """The bridge has what these leave of one."""
    base, per_log_rows, per_distance = trust.T
    size = np.log(rows / REFERENCE_ROWS)[..., None]
    odds = np.exp(base + per_log_rows * size + per_distance * distances)
    return odds / (1 + odds.sum(axis=-1, keepdims=True))


def blend(
    rule: BlendRule,
    opinions: dict[str, Coefficients],
    bridge: Bridge,
    second_moments: Matrix,
    rows: float,
) -> Blend:
    distances = measure_distances(opinions, bridge, second_moments)

    def weights(
        trust: dict[str, Trust], names: tuple[str, ...], far: np.ndarray
    ) -> dict[str, float]:
        found = weigh(np.array([trust[name] for name in names]), far, np.array(rows)).tolist()
        return {ANCHOR: 1 - sum(found)} | {
            n: w for n, w in zip(names, found, strict=True) if n in opinions
        }

    level = weights(rule.level, LEVEL_EXPERTS, distances.level)
    shape = weights(rule.shape, SHAPE_EXPERTS, distances.shape)
    effect = np.sum([weight * opinions[name] for name, weight in shape.items()], axis=0)
    effect[0] = sum(weight * opinions[name][0] for name, weight in level.items())
    return Blend(effect, level, shape, distances)
