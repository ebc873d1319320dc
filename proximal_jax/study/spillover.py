"""A table and its network, with roles assigned."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from jaxtyping import Bool
from scipy.sparse import csr_array

from proximal_jax.contract.queries import SpilloverQuery
from proximal_jax.study import frames, values
from proximal_jax.study.coding import Matrix
from proximal_jax.study.links import EXPOSURES, LinkedSampling, read_neighbours
from proximal_jax.study.sampling import Sampling, Vector
from proximal_jax.study.study import Study, build_study, gather

_WINDOW = 0.3
"""A unit is near a level if it lies within this share of the contrast from it."""


@dataclass(frozen=True)
class SpilloverStudy:
    units: Study
    """Those that have a neighbour."""
    exposure: Vector
    """Rescaled, so that the contrast runs from 0 to 1."""
    controls: Matrix
    """The covariates, then the number of neighbours, then the unit's own treatment."""
    contrast: tuple[float, float]
    neighbours: csr_array
    """Row i marks the units that act on unit i."""
    is_fraction: bool

    @property
    def near_levels(self) -> tuple[Bool[np.ndarray, " rows"], Bool[np.ndarray, " rows"]]:
        return np.abs(self.exposure) <= _WINDOW, np.abs(self.exposure - 1) <= _WINDOW + 1e-10


def _contrast(given: Any, exposure: str) -> tuple[float, float]:
    levels, most = np.atleast_1d(np.array(given, object)).tolist(), EXPOSURES[exposure].most
    if (
        len(levels) != 2
        or not all(isinstance(level, Real) and 0 <= float(level) <= most for level in levels)
        or levels[0] == levels[1]
        or (exposure != "fraction" and any(level % 1 != 0 for level in levels))
    ):
        example = "(0.25, 0.75)" if exposure == "fraction" else "(0, 1)"
        raise ValueError(
            f"contrast must be two different values of {EXPOSURES[exposure].description}, "
            f"such as {example}, not {given!r}."
        )
    return float(levels[0]), float(levels[1])


def _linked(sampling: Sampling, neighbours: csr_array) -> LinkedSampling:
    links = (neighbours + neighbours.T).sign().tocoo()
    links.data *= sampling.clusters[links.row] != sampling.clusters[links.col]
    return LinkedSampling(sampling.weights, sampling.clusters, links.tocsr())


def _places(neighbours: csr_array, arms: Bool[np.ndarray, " units"]) -> list[Vector]:
    """What tells equal rows apart: ever wider surroundings, whichever arm is called treated."""
    signs = 2.0 * arms - 1
    found = [neighbours.sum(axis=1) + np.sqrt(2) * signs * (neighbours @ signs)]
    for _ in range(3):
        found.append(neighbours @ np.sin(found[-1]) + np.cos(found[-1]) @ neighbours / 2)
    return found


def build_spillover_study(table: Any, query: SpilloverQuery) -> SpilloverStudy:
    if table is None:
        raise ValueError("A spillover query needs a table, and its roles as column names.")
    low, high = contrast = _contrast(query.contrast, query.exposure)
    given = {
        role: getattr(query, role) for role in ("treatment", "outcome", "covariates", "clusters")
    }
    roles, _ = gather(table, given | {"unit": query.unit})
    [unit], [treatment] = roles.pop("unit").values(), roles["treatment"].values()
    neighbours, notes = read_neighbours(unit, query.edges, directed=query.directed)
    degree = neighbours.sum(axis=1)
    if not len(kept := np.flatnonzero(degree)):
        raise ValueError("No edge joins two different units.")
    if alone := len(degree) - len(kept):
        notes.append(f"{alone:,} units have no neighbour to be exposed to, and were left out.")

    values.require_complete(treatment, "treatment")
    arms = values.treatment_arms(treatment, query.treated)
    treated, places = neighbours @ arms, [x[kept] for x in _places(neighbours, arms)]
    linked = {name: x.iloc[kept] for columns in roles.values() for name, x in columns.items()}
    names = {role: frames.listed(columns) for role, columns in given.items() if columns is not None}
    study = build_study(
        linked, **names, treated=query.treated, needs_proxies=False, tie_breakers=places
    )
    rows = kept[study.source_rows]
    exposure = EXPOSURES[query.exposure].measure(treated[rows], degree[rows])
    extra = [x for x in (np.log(degree[rows]), study.treatment.astype(float)) if np.ptp(x)]
    neighbours = neighbours[rows][:, rows]
    return SpilloverStudy(
        units=replace(
            study,
            sampling=_linked(study.sampling, neighbours),
            names=study.names | {"unit": [str(unit.name)]},
            notes=(*notes, *study.notes),
        ),
        exposure=((exposure - low) / (high - low)).round(9),
        controls=np.column_stack([study.covariates, *((x - x.mean()) / x.std() for x in extra)]),
        contrast=contrast,
        neighbours=neighbours,
        is_fraction=query.exposure == "fraction",
    )
