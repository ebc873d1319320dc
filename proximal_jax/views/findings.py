"""A result, with the model and the files behind it. The commands and the app all make one."""

import hashlib
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from proximal_jax.analysis.proximal_cate import ProximalCATE
from proximal_jax.analysis.query_file import ROLES, SUBSETS, read_query
from proximal_jax.analysis.questions import AnyQuery, Declarations, analyze
from proximal_jax.analysis.result import Refusal, Result
from proximal_jax.contract.proximal import ProximalAssumptions, ProximalQuery
from proximal_jax.study import frames
from proximal_jax.study.files import read_table, spelled_as

LEVEL = 0.9
"""Of the conditional effects' intervals."""


@dataclass(frozen=True)
class Findings:
    result: Result
    model: Any = None
    """The fitted estimator, where a proximal question was answered."""
    table: Any = None
    roles: dict[str, list[str]] = field(default_factory=dict)
    """As asked for. A result that was refused before any table was read names no column."""

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict() | {"columns": self.result.columns or self.roles}

    def effects_csv(self) -> bytes:
        """Numbers alone, so that a spreadsheet can take nothing in it for a formula."""
        lower, upper = self.model.predict_interval(self.table, level=LEVEL).T
        effects = {"effect": self.model.predict(self.table), "credible_05": lower}
        return pd.DataFrame(effects | {"credible_95": upper}, self.table.index).to_csv().encode()


def fit(model: Any, table: Any, roles: dict[str, Any]) -> Findings:
    try:
        return Findings(model.fit(table, **roles).result_, model, table)
    except Refusal as refusal:
        return Findings(refusal.result)


def checksums(paths: Iterable[str | Path]) -> dict[str, str]:
    """By each file's own name: the folders that hold it are no business of a report's readers."""
    found: dict[str, str] = {}
    for path in map(Path, paths):
        name = f"{path.name} ({len(found) + 1})" if path.name in found else path.name
        with path.open("rb") as file:
            found[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


@dataclass(frozen=True)
class Request:
    """A query file, and the table that it asks about."""

    table: Path
    query: AnyQuery
    assumptions: Declarations
    inputs: list[Path]

    @classmethod
    def read(cls, table: Path, query_file: Path) -> "Request":
        query, assumptions = read_query(query_file)
        inputs = [table, query_file]
        if edges := tomllib.loads(query_file.read_text("utf-8-sig")).get("edges"):
            inputs.append(query_file.parent / str(edges))
        return cls(table, query, assumptions, [path for path in inputs if path.is_file()])

    def answer(self) -> Findings:
        given = {
            name: frames.listed(x)
            for name, x in vars(self.query).items()
            if name in ROLES + SUBSETS and x is not None
        }
        subsets = {
            name: spelled_as(given[name], given.get("covariates", []))
            for name in SUBSETS
            if name in given
        }
        names = [name for role in ROLES for name in given.get(role, [])]
        table = read_table(self.table, names) if names else None
        query = replace(self.query, **subsets)  # type: ignore[arg-type]
        if isinstance(query, ProximalQuery) and self.assumptions == ProximalAssumptions():
            # `analyze` does just this, but keeps no model to draw effects from.
            return replace(fit(ProximalCATE(), table, vars(query)), roles=given | subsets)
        return Findings(analyze(table, query, self.assumptions), roles=given | subsets)
