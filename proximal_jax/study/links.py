"""From an edge list to each unit's neighbours and exposure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from proximal_jax.study import frames, limits, values
from proximal_jax.study.sampling import Sampling, Vector


class Exposure(NamedTuple):
    description: str
    measure: Callable[[Vector, Vector], Vector]
    """From each unit's treated neighbours, and all of them."""
    most: float


EXPOSURES = {
    "fraction": Exposure("the treated fraction of its neighbours", np.divide, 1.0),
    "count": Exposure("the number of its treated neighbours", lambda treated, _: treated, np.inf),
    "any": Exposure("whether any neighbour is treated", lambda treated, _: np.sign(treated), 1.0),
}


def _positions(units: pd.Series, ends: list[pd.Series]) -> list[np.ndarray]:
    known = pd.Index(values.labels(units, literal=True))
    if (is_bad := known.duplicated() | (known == "")).any():
        raise ValueError(
            f"Every unit needs an identifier of its own, but {units.name!r} has "
            f"{values.first_where(units, is_bad)}."
        )
    positions = [known.get_indexer(values.labels(end, literal=True)) for end in ends]
    for end, found in zip(ends, positions, strict=True):
        if (found < 0).any():
            raise ValueError(
                f"The edges have {values.first_where(end, found < 0)}, which is not in "
                f"{units.name!r}. Add that unit to the table, or remove its edges."
            )
    return positions


def read_neighbours(units: pd.Series, edges: Any, *, directed: bool) -> tuple[csr_array, list[str]]:
    """A matrix whose row i marks the units that act on unit i, and notes on what was ignored."""
    ends = [*frames.from_values(edges, "edges").values()]
    if len(ends) != 2:
        raise ValueError(f"edges must have two columns, one for each end, not {len(ends)}.")
    if len(ends[0]) > limits.MAX_EDGES:
        raise ValueError(
            f"There are {len(ends[0]):,} edges, and the limit is {limits.MAX_EDGES:,}."
        )
    source, target = _positions(units, ends)
    is_loop = source == target
    pairs = (target[~is_loop], source[~is_loop])
    counts = csr_array((np.ones(len(pairs[0])), pairs), shape=(len(units), len(units)))
    ignored = {"join a unit to itself": is_loop.sum(), "repeat another": counts.sum() - counts.nnz}
    notes = [f"{n:,.0f} edges {what}, and were ignored." for what, n in ignored.items() if n]
    return (counts if directed else counts + counts.T).sign(), notes


@dataclass(frozen=True)
class LinkedSampling(Sampling):
    """Neighbours may be dependent too, whatever their clusters."""

    across: csr_array
    """The symmetric links between units of different clusters."""

    @property
    def is_independent(self) -> bool:
        return False

    def variance(self, influence: np.ndarray) -> np.ndarray:
        """Of one estimate. Links only ever add to it, as their own term is noisy."""
        return super().variance(influence) + np.maximum(influence.T @ (self.across @ influence), 0)
