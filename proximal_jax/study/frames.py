"""Named columns out of pandas frames, polars frames, dictionaries and arrays."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

Columns = dict[Hashable, pd.Series]


def is_table(data: Any) -> bool:
    return hasattr(data, "columns") or isinstance(data, Mapping)


def names_of(table: Any) -> list[Hashable]:
    return list(table.keys() if isinstance(table, Mapping) else table.columns)


def no_such_column(name: Hashable, names: Iterable[Hashable]) -> ValueError:
    spellings = {str(known).casefold(): known for known in names}
    close = difflib.get_close_matches(str(name).casefold(), spellings, n=1)
    listed = ", ".join(map(repr, [*spellings.values()][:12]))
    hint = f"Did you mean {spellings[close[0]]!r}?" if close else f"The columns begin {listed}."
    return ValueError(f"There is no column {name!r}. {hint}")


def series(values: Any, name: Hashable) -> pd.Series:
    if isinstance(values, pd.Series):
        return values.rename(name)
    return pd.Series(values.to_numpy() if hasattr(values, "to_numpy") else values, name=name)


def select(table: Any, wanted: Any) -> Columns:
    """The columns of a table that one name, or several, ask for."""
    if not is_table(table):
        raise ValueError(
            f"The table must be a pandas or polars frame, not {type(table).__name__}. "
            "To use arrays, leave the table out and pass each role's values."
        )
    names, columns = names_of(table), {}
    wanted = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    for name in wanted:
        if not isinstance(name, Hashable) or name not in names:
            raise no_such_column(name, names)
        if names.count(name) > 1:
            raise ValueError(f"The table has several columns called {name!r}. Rename them.")
        if name in columns:
            raise ValueError(f"Column {name!r} is listed twice. List it once.")
        columns[name] = series(table[name], name)
    return columns


def _matrix(values: Any, role: str) -> np.ndarray:
    # A list of rows may mix numbers and text, which NumPy would all turn into text.
    matrix = np.asarray(values, dtype=object if isinstance(values, Sequence) else None)
    if matrix.ndim not in (1, 2):
        raise ValueError(
            f"{role} must be an array of one or two dimensions, not {values!r:.40}. "
            "To use column names, pass the table first."
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


def from_values(values: Any, role: str) -> Columns:
    """A role that was given as values. Unnamed columns are called `role[position]`."""
    if is_table(values):
        return select(values, names_of(values))
    if isinstance(values, pd.Series):
        return {f"{role}[0]": series(values, f"{role}[0]")}
    if isinstance(values, list | tuple) and not values:
        return {}
    named = {f"{role}[{position}]": x for position, x in enumerate(_matrix(values, role).T)}
    return {name: series(x, name) for name, x in named.items()}


def query_columns(
    rows: Any, needed: Sequence[Hashable], covariates: Sequence[Hashable], is_named: bool
) -> tuple[int, Columns]:
    """The `needed` columns of query rows. An array holds just those, or all the covariates."""
    if is_table(rows) and is_named:
        count = len(next(iter(rows.values()), ())) if isinstance(rows, Mapping) else len(rows)
        return count, select(rows, needed)
    matrix = _matrix(rows, "rows")
    if not needed or not len(matrix):
        return len(matrix), {name: pd.Series([], name=name) for name in needed}
    for layout in (needed, covariates):
        if matrix.shape[1] == len(layout):
            return len(matrix), {
                name: series(matrix[:, layout.index(name)], name) for name in needed
            }
    raise ValueError(
        f"The rows have shape {np.shape(rows)}, but must have {len(needed)} columns: "
        f"{', '.join(map(str, needed))}."
    )
