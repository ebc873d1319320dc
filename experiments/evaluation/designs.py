"""Every design in one shape: named cells and sources, and a case for each episode."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.configuration import read_config
from experiments.designs import mechanisms, prefixes, semi_synthetic
from experiments.designs.case import Case
from experiments.designs.from_prior import prior_case
from experiments.designs.proxy_information import proxy_information_case
from experiments.designs.published import PUBLISHED, published_case
from experiments.designs.sources import source_files, source_names
from experiments.evaluation.config import EvaluationConfig
from experiments.pretraining.config import PretrainingConfig

POPULATION = 400_000
"""Units behind a mechanism's true average effect."""


class Episode(NamedTuple):
    cell: str
    source: str
    seed: int
    size: int


@dataclass(frozen=True)
class Design:
    title: str
    metric: str
    """The error that methods are ranked by."""
    columns: dict[str, str]
    """Each cell, and the heading that the tables pool it under."""
    case: Callable[[Episode], Case]
    sources: tuple[str, ...] = ("",)
    settings: dict[str, Any] = field(default_factory=dict)
    """Whatever else decides the data of an episode."""
    cells_are_paired: bool = True
    """Whether a seed's cells share their draws, and so count as one in a test."""


def _digests(folder: str | None) -> dict[str, str]:
    files = {} if folder is None else source_files(folder)
    return {
        name: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for name, path in files.items()
    }


def _semi_synthetic(config: EvaluationConfig) -> Design:
    return Design(
        "Semi-synthetic tables (appendix D.2)",
        "npehe",
        {
            name: f"{cell.family.capitalize()}, {cell.confounding} conf., {cell.proxies} proxy"
            for name, cell in semi_synthetic.CELLS.items()
        },
        lambda at: semi_synthetic.semi_synthetic_case(
            at.source, at.cell, at.seed, n_rows=at.size, sources=config.sources
        ),
        source_names(config.sources),
        _digests(config.sources),
    )


def information_setting(cell: str) -> tuple[int, float]:
    """The dimension and the information of a cell such as `d3-s0.5`."""
    dimension, information = cell.removeprefix("d").split("-s")
    return int(dimension), float(information)


def _proxy_information(config: EvaluationConfig) -> Design:
    def case(at: Episode) -> Case:
        d, s = information_setting(at.cell)
        return proxy_information_case(at.seed, dimension=d, information=s, n_rows=at.size)

    def heading(d: int, s: float) -> str:
        band = ("low", "middle", "high")[np.searchsorted([1 / 3, 2 / 3], s)]
        return f"d = {d}, s = {s:g}" if config.information else f"d = {d}, {band} s"

    levels = config.information or np.linspace(0.01, 0.99, 20).round(4)
    columns = {f"d{d}-s{s:g}": heading(d, s) for d, s in product((1, 3, 5), levels)}
    return Design("Proxy information (appendix D.4)", "pehe", columns, case)


def _published(_: EvaluationConfig) -> Design:
    return Design(
        "Published simulations",
        "pehe",
        {name: name for name in PUBLISHED},
        lambda at: published_case(at.cell, at.seed, n_rows=at.size),
    )


@cache
def _population_effect(name: str, seed: int) -> float:
    mechanism = mechanisms.draw_mechanism(name, seed)
    return float(mechanism.targets(mechanism.queries(POPULATION), 1)[0].mean())


def _mechanisms(title: str, names: Iterable[str], _: EvaluationConfig) -> Design:
    def case(at: Episode) -> Case:
        drawn = mechanisms.mechanism_case(at.cell, at.seed, n_rows=at.size)
        return drawn._replace(ate=_population_effect(at.cell, at.seed))

    return Design(title, "npehe", {name: name for name in names}, case, cells_are_paired=False)


def _prior(config: EvaluationConfig) -> Design:
    prior = read_config(PretrainingConfig, config.prior).prior
    return Design(
        "Tables from the training prior",
        "pehe",
        {"prior": "prior"},
        lambda at: prior_case(prior, at.seed, n_rows=at.size),
        settings=asdict(prior),
    )


def _prefixes(config: EvaluationConfig) -> Design:
    if config.sources is None:
        return Design(
            "Nested prefixes of SIMULATED tables (protocol of appendix E)",
            "ate_error",
            {name: name for name in prefixes.SIMULATED_CONDITIONS},
            lambda at: prefixes.prefix_case(
                prefixes.simulated_table(at.cell, at.seed), config.columns, n_rows=at.size
            ),
            settings=asdict(config.columns),
        )
    if config.replicates > 1:
        raise ValueError(f"A measured table has one replicate, not {config.replicates}.")
    tables = {name: pd.read_csv(path) for name, path in source_files(config.sources).items()}
    return Design(
        "Nested prefixes (protocol of appendix E)",
        "ate_error",
        {name: name for name in tables},
        lambda at: prefixes.prefix_case(tables[at.cell], config.columns, n_rows=at.size),
        settings=asdict(config.columns) | {"tables": _digests(config.sources)},
    )


BUILDERS: dict[str, Callable[[EvaluationConfig], Design]] = {
    "semi_synthetic": _semi_synthetic,
    "proxy_information": _proxy_information,
    "published": _published,
    "validation": partial(_mechanisms, "Validation mechanisms (C.4.1)", mechanisms.VALIDATION),
    "held_out": partial(_mechanisms, "Held-out mechanisms", mechanisms.HELD_OUT),
    "prior": _prior,
    "prefixes": _prefixes,
}


def build_design(config: EvaluationConfig) -> Design:
    if config.sources is not None and config.design not in ("semi_synthetic", "prefixes"):
        raise ValueError(f"The design {config.design} takes no sources.")
    return BUILDERS[config.design](config)
