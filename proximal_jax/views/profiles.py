"""A fitted model's own predictions along each modifier, with the others held at typical values."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from proximal_jax.study import frames, values

_POINTS, _FEW_VALUES = 60, 6
_SHOWN_RANGE = (0.01, 0.99)
"""Quantiles. A few stray values would squeeze all the others into a corner."""


def modifiers(model: Any) -> list[Hashable]:
    """Those that the model uses: a constant one is left out."""
    reader = model.read_queries_
    return [name for name in reader.modifiers if name in reader.coding.used]


def _columns(model: Any, table: Any) -> frames.Columns:
    reader = model.read_queries_
    needed = modifiers(model) if reader.is_named and frames.is_table(table) else reader.modifiers
    columns = frames.query_columns(table, needed, reader.covariates, reader.is_named)[1]
    return {name: columns[name] for name in needed}


def _sweep(column: pd.Series) -> tuple[Any, pd.Index]:
    """A typical value, and the points to visit. Levels are an index of objects."""
    if values.is_text(column):
        keys = values.labels(column, literal=values.is_declared(column))
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        levels = pd.Index(column.iloc[first].tolist(), dtype=object)
        return levels[counts.argmax()], levels
    numbers = values.numbers(column)
    known = np.flatnonzero(~np.isnan(numbers))
    if not len(known):
        return np.nan, pd.Index([np.nan], dtype=object)
    distinct, first = np.unique(numbers[known], return_index=True)
    median = np.quantile(numbers[known], 0.5, method="lower")
    if len(distinct) <= _FEW_VALUES:
        levels = pd.Index(column.iloc[known[first]].tolist(), dtype=object)
        return levels[np.searchsorted(distinct, median)], levels
    low, high = np.quantile(numbers[known], _SHOWN_RANGE)
    if low == high:
        low, high = distinct[[0, -1]]
    return median, pd.Index(np.linspace(low, high, _POINTS))


def _rows(model: Any, columns: dict[Hashable, Any]) -> Any:
    rows = pd.DataFrame(columns)
    return rows if model.read_queries_.is_named else rows.to_numpy()


def typical_row(model: Any, table: Any) -> Any:
    """Each modifier at its median, or its commonest level."""
    return _rows(model, {name: [_sweep(x)[0]] for name, x in _columns(model, table).items()})


def profiles(
    model: Any, table: Any, along: Sequence[Hashable], level: float
) -> dict[Hashable, pd.DataFrame]:
    """By modifier, the `effect` and its `lower` and `upper` bounds at each of its points."""
    if unknown := [name for name in along if name not in modifiers(model)]:
        raise ValueError(
            f"The effect is not a function of {unknown[0]!r}. Name one of {modifiers(model)}."
        )
    if not along:
        return {}
    columns = _columns(model, table)
    sweeps = {name: _sweep(column) for name, column in columns.items()}
    visits = [(name, point) for name in along for point in sweeps[name][1]]
    rows = _rows(
        model,
        {
            name: [point if moved == name else typical for moved, point in visits]
            for name, (typical, _) in sweeps.items()
        },
    )
    # Modifiers that move together make some of these rows unlike any real one.
    kept = model.in_support(rows) if hasattr(model, "in_support") else np.ones(len(rows), bool)
    found = np.full((len(rows), 3), np.nan)
    if kept.any():
        found[kept, 0] = model.predict(rows[kept])
        found[kept, 1:] = model.predict_interval(rows[kept], level)

    curves = {}
    ends = np.cumsum([len(sweeps[name][1]) for name in along])
    for name, part in zip(along, np.split(found, ends[:-1]), strict=True):
        points = sweeps[name][1]
        if points.dtype != object and values.with_dates(columns[name]).dtype.kind == "M":
            points = pd.to_datetime(points, unit="D")
        curves[name] = pd.DataFrame(part, points.rename(name), ["effect", "lower", "upper"])
    return curves
