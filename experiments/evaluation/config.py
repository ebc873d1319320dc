"""One experiment: a design, which of its episodes to run, and the methods."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

import tyro

from experiments.configuration import BUNDLED
from experiments.designs.prefixes import PairedColumns

EXPERIMENTS = BUNDLED / "evaluation"
FIRST_SEED = {"development": 10_000, "locked": 1_000_000}
"""Tests keep below these, and the trainer's validation bank far above."""
MAX_REPLICATES = 100_000


@dataclass(frozen=True)
class Method:
    """One fit. Each reading sets some parameters afterwards, and is a row of the tables."""

    estimator: str
    """`module:Class`."""
    family: Literal["backdoor", "proximal", "in-context", "ours"]
    options: dict[str, Any] = field(default_factory=dict)
    readings: dict[str, dict[str, Any]] = field(default_factory=dict)

    def rows(self, name: str) -> dict[str, dict[str, Any]]:
        return self.readings or {name: {}}


@dataclass(frozen=True)
class EvaluationConfig:
    design: Literal[
        "semi_synthetic",
        "proxy_information",
        "published",
        "validation",
        "held_out",
        "prior",
        "prefixes",
    ]
    sizes: tuple[int, ...]
    """Rows to fit on."""
    replicates: int = 1
    seeds: Literal["development", "locked"] = "development"
    """The two sets are disjoint. Keep the locked ones for figures that you report."""
    select: tuple[str, ...] = ("*",)
    """The methods to fit: names, families, or patterns such as 'KPV*'."""
    cells: tuple[str, ...] = ("*",)
    """The design's settings to run: names, or patterns such as 'nonlinear-*'."""
    sources: str | None = None
    """A folder of CSV files. For semi_synthetic they replace the tables from OpenML. For prefixes
    each is one condition, and they replace the simulated tables."""
    source_names: tuple[str, ...] = ("*",)
    """Which of the semi-synthetic sources to run."""
    information: tuple[float, ...] = ()
    """Levels for proxy_information. By default, the paper's twenty."""
    prior: str = "compact"
    """The training config whose prior the design `prior` draws from."""
    columns: PairedColumns = PairedColumns()
    """The roles in the tables of the design `prefixes`."""
    curves: bool = False
    """Score CATE intervals at 21 levels, and not only at 90%."""
    plotted: tuple[str, ...] = ()
    """Rows to draw. By default, the best few of each family."""
    methods: tyro.conf.Suppress[dict[str, Method]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.sizes or min(self.sizes) < 1:
            raise ValueError(f"sizes must be one or more positive row counts, got {self.sizes}.")
        if not 1 <= self.replicates <= MAX_REPLICATES:
            raise ValueError(
                f"replicates must lie between 1 and {MAX_REPLICATES:,}, got {self.replicates}."
            )
        rows = [row for name, method in self.methods.items() for row in method.rows(name)]
        if repeated := sorted({row for row in rows if rows.count(row) > 1}):
            raise ValueError(f"More than one method has a row named {', '.join(repeated)}.")

    @property
    def selected(self) -> dict[str, Method]:
        names = {name: (name, method.family) for name, method in self.methods.items()}
        return {name: self.methods[name] for name in matching(self.select, names, "method")}


def matching(
    patterns: tuple[str, ...], names: Mapping[str, tuple[str, ...]], kind: str
) -> list[str]:
    """The keys, in their own order, with a spelling that some pattern fits. All must fit one."""
    found: set[str] = set()
    for pattern in patterns:
        hits = {
            name
            for name, spellings in names.items()
            if any(text == pattern or fnmatchcase(text, pattern) for text in spellings)
        }
        if not hits:
            raise ValueError(f"No {kind} matches {pattern!r}. Choose from: {', '.join(names)}.")
        found |= hits
    return [name for name in names if name in found]
