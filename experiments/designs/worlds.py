"""A simulated world as the table, query and declarations that an analyst would bring."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from prior.worlds.sampler import Stream, sample_world
from prior.worlds.world import Truth
from proximal_jax.contract.identification import Query
from proximal_jax.contract.queries import Assumptions, RegimeQuery, SpilloverQuery, StaticQuery

PAPER_UNITS = (64, 128)


class Question(NamedTuple):
    table: pd.DataFrame
    query: Query
    assumptions: Assumptions


def world_case(
    stream: Stream, scenario: str, seed: int, units: tuple[int, int] = PAPER_UNITS
) -> tuple[Question, Truth]:
    """Hidden confounding is declared where there is some. Poor support is left to the gate."""
    n_units = int(np.random.default_rng(seed).integers(*units, endpoint=True))
    world = jax.device_get(sample_world(stream, scenario, seed, n_units))
    names = [f"x{column}" for column in range(world.n_columns)]
    table = pd.DataFrame(world.covariates[:n_units, : len(names)].astype(float), columns=names)
    table["y"] = world.outcome[:n_units].astype(float)
    if world.treatment is None:
        return Question(
            table, RegimeQuery(outcome="y", covariates=names), Assumptions()
        ), world.truth

    table["a"] = world.treatment[:n_units]
    roles: dict[str, Any] = {"treatment": "a", "outcome": "y", "covariates": names}
    is_confounded = scenario.endswith("hidden_confounding")
    is_randomised = scenario.endswith(("randomised", "trial")) or not (
        world.links is None or is_confounded
    )
    declared = Assumptions(randomised=is_randomised, hidden_confounding=is_confounded)
    if world.links is None:
        return Question(table, StaticQuery(**roles), declared), world.truth

    table["unit"], table["cluster"] = range(n_units), world.links.clusters[:n_units]
    edges, (low, high) = world.links.ends.T[world.links.is_real], world.links.contrast.tolist()
    query = SpilloverQuery(
        **roles, unit="unit", edges=edges, contrast=(low, high), clusters="cluster"
    )
    return Question(table, query, declared), world.truth
