"""A query and its declarations, from a TOML file."""

import difflib
import tomllib
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from proximal_jax.analysis.questions import AnyQuery, Declarations
from proximal_jax.contract.proximal import ProximalAssumptions, ProximalQuery
from proximal_jax.contract.queries import (
    Assumptions,
    OtherQuery,
    RegimeQuery,
    SpilloverQuery,
    StaticQuery,
)
from proximal_jax.study import frames, limits
from proximal_jax.study.files import read_table

_CLASSES: dict[str, tuple[type[AnyQuery], type[Declarations]]] = {
    "proximal": (ProximalQuery, ProximalAssumptions),
    "static": (StaticQuery, Assumptions),
    "spillover": (SpilloverQuery, Assumptions),
    "regime": (RegimeQuery, Assumptions),
}
ROLES = (
    "treatment",
    "outcome",
    "treatment_proxies",
    "outcome_proxies",
    "covariates",
    "unit",
    "clusters",
    "weights",
)
SUBSETS = ("modifiers", "candidates")
_TEXTS = {*ROLES, *SUBSETS, "edges", "edge_columns"}


def _build(kind: type, settings: dict[str, Any]) -> Any:
    known = [field.name for field in fields(kind)]
    for name in settings.keys() - {*known}:
        close = difflib.get_close_matches(name.lower(), known, n=1)
        raise ValueError(f"it has no setting {name!r} there. Use {' or '.join(close or known)}")
    needed = (field.name for field in fields(kind) if field.default is MISSING)
    if missing := [name for name in needed if name not in settings]:
        raise ValueError(f"it lacks {', '.join(missing)}")
    return kind(**settings)


def _parse(settings: dict[str, Any], folder: Path) -> tuple[AnyQuery, Declarations]:
    name, declared = settings.pop("class", None), settings.pop("assumptions", {})
    if not isinstance(name, str):
        raise ValueError(f"it needs a class: {', '.join(map(repr, _CLASSES))}")
    if name.lower() not in _CLASSES:
        return OtherQuery(name), Assumptions()
    for key in _TEXTS & settings.keys():
        if not all(isinstance(item, str) for item in frames.listed(settings[key])):
            raise ValueError(f"{key} must be in quotes")
    if not isinstance(declared, dict) or not all(isinstance(x, bool) for x in declared.values()):
        raise ValueError("[assumptions] must be a table of true and false, without quotes")
    if "edges" in settings:
        ends = frames.listed(settings.pop("edge_columns", ["source", "target"]))
        settings["edges"] = read_table(folder / str(settings["edges"]), ends, limits.MAX_EDGES)
    query, assumptions = _CLASSES[name.lower()]
    return _build(query, settings), _build(assumptions, declared)


def read_query(path: str | Path) -> tuple[AnyQuery, Declarations]:
    """The last two arguments of `analyze`. A file of edges is looked for beside this one."""
    try:
        return _parse(tomllib.loads(Path(path).read_text("utf-8-sig")), Path(path).parent)
    except ValueError as error:
        raise ValueError(f"Cannot use the query in {path}: {str(error).rstrip('.')}.") from error
