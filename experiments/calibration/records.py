"""Running the experts on simulated tables, and keeping what a blend's error depends on."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from experiments.configuration import read_config
from experiments.designs.case import Case
from experiments.designs.from_prior import prior_case
from experiments.designs.mechanisms import VALIDATION, mechanism_case
from experiments.pretraining.config import PretrainingConfig
from prior import PriorConfig
from prior.worlds.sampler import Stream
from proximal_jax.analysis.estimator import admit
from proximal_jax.analysis.pipeline import consult
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.experts.proximal.panel import LEVEL_EXPERTS, SHAPE_EXPERTS
from proximal_jax.router.blend import Distances, measure_distances
from proximal_jax.router.calibration import Calibration, panel_name, variance_parts
from proximal_jax.study.study import Study, build_study

FIRST_SEEDS = {
    "tuning": 3_000_000,
    "calibration": 4_000_000,
    "training": 5_000_000,
    "development": 6_000_000,
    "test": 7_000_000,
}
"""Apart from each other, from the trainer's validation bank and from every benchmark."""
_QUERIES = 96


class Record(NamedTuple):
    """One table or, stacked, many. Effects are in standard deviations of the outcome."""

    rows: Float[np.ndarray, "*tables"]
    error: Float[np.ndarray, "*tables queries"]
    """The bridge's."""
    level_gaps: Float[np.ndarray, "*tables level_experts"]
    shape_gaps: Float[np.ndarray, "*tables shape_experts queries"]
    level_distances: Float[np.ndarray, "*tables level_experts"]
    shape_distances: Float[np.ndarray, "*tables shape_experts"]
    variances: Float[np.ndarray, "*tables parts queries"]

    @property
    def panel(self) -> str:
        return panel_name(np.isfinite(self.level_distances[LEVEL_EXPERTS.index("network")]))


def stream_case(prior: PriorConfig, stream: Stream, index: int, n_rows: int) -> Case:
    seed = FIRST_SEEDS[stream] + index
    if seed % 2:
        return prior_case(prior, seed, n_rows=n_rows)
    names = [*VALIDATION]
    lap, turn = divmod(seed // 2, len(names))
    # Some laps have tables too wide for the network. Their intervals are calibrated apart.
    is_wide = lap % 3 < (2 if stream == "calibration" else 1)
    ceilings = ("max_covariates", "max_confounders", "max_proxies")
    sizes = {} if is_wide else {name: getattr(prior, name) for name in ceilings}
    return mechanism_case(
        names[turn], seed, n_rows=n_rows, n_queries=_QUERIES, replicates=1000, **sizes
    )


def _record(study: Study, case: Case, calibration: Calibration) -> Record:
    result, nuisance = admit(study, "default"), Nuisance.fit(study)
    bridge, opinions, second_moments, _ = consult(nuisance, result, calibration)
    features = nuisance.basis(study.read_queries(case.queries[:_QUERIES]))
    gaps = {name: opinions.get(name, bridge.effect) - bridge.effect for name in LEVEL_EXPERTS}
    distances: Distances = measure_distances(opinions, bridge, second_moments)
    return Record(
        np.array(nuisance.effective_rows),
        features @ bridge.effect - case.cate[:_QUERIES] / study.effect_unit,
        np.array([gaps[name][0] for name in LEVEL_EXPERTS]),
        np.array([features[:, 1:] @ gaps[name][1:] for name in SHAPE_EXPERTS]),
        *distances,
        np.sum(features @ variance_parts(bridge, second_moments) * features, axis=-1),
    )


def collect(
    stream: Stream, plan: dict[int, int], calibration: Calibration
) -> dict[int, list[Record]]:
    """`plan` gives the number of tables at each number of rows. Smaller ones are prefixes."""
    prior = read_config(PretrainingConfig, "compact").prior
    records: dict[int, list[Record]] = {size: [] for size in plan}
    for index in tqdm(range(max(plan.values())), desc=stream):
        sizes = [size for size, tables in plan.items() if index < tables]
        case = stream_case(prior, stream, index, max(sizes))
        for size in sizes:
            try:
                study = build_study(None, **{role: x[:size] for role, x in case.roles.items()})
                admit(study, "default")
            except ValueError:  # A short prefix may lack an arm, or any variation in a role.
                continue
            records[size].append(_record(study, case, calibration))
    return records
