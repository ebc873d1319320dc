"""Named columns out of pandas frames, polars frames, dictionaries and arrays."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from proximal_jax.study.values import tidy, with_dates

Columns = dict[Hashable, pd.Series]


def is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or (hasattr(data, "__len__") and hasattr(data, "columns"))


def listed(names: Any) -> list[Any]:
    return list(names) if pd.api.types.is_list_like(names) else [names]


def names_of(table: Any) -> list[Hashable]:
    return list(table.keys() if isinstance(table, Mapping) else table.columns)


def no_such_column(name: Hashable, names: Iterable[Hashable]) -> ValueError:
    spellings = {tidy(str(known)).casefold(): known for known in names}
    close = difflib.get_close_matches(tidy(str(name)).casefold(), spellings, n=1)
    listed = ", ".join(map(repr, [*spellings.values()][:12]))
    hint = f"Did you mean {spellings[close[0]]!r}?" if close else f"The columns begin {listed}."
    return ValueError(f"There is no column {name!r}. {hint}")


def series(values: Any, name: Hashable) -> pd.Series:
    if type(values).__module__.startswith("polars"):
        is_category = str(values.dtype).startswith(("Categorical", "Enum"))
        values = pd.Categorical(values.to_list()) if is_category else values.to_numpy()
    column = pd.Series(values).rename(name).infer_objects()
    if column.dtype == object and not all(map(pd.api.types.is_scalar, column)):
        raise ValueError(f"Column {name!r} must hold one number or label in each cell.")
    return with_dates(column)


def _stored_names(name: Any, names: list[Hashable]) -> list[Hashable]:
    """Padding, and how an accent is encoded, cannot be seen in a header and so do not count."""
    if isinstance(name, Hashable) and name in names:
        return [known for known in names if known == name]
    if not isinstance(name, str):
        return []
    return [known for known in names if isinstance(known, str) and tidy(known) == tidy(name)]


def select(table: Any, wanted: Any) -> Columns:
    """The columns of a table that one name, or several, ask for."""
    if not is_table(table):
        raise ValueError(
            f"The table must be a pandas or polars DataFrame, not {type(table).__name__}. "
            "To use arrays, leave the table out and pass each role's values."
        )
    names, columns = names_of(table), {}
    wanted = listed(wanted)
    if len(wanted) > len(names) and not any(isinstance(name, str) for name in wanted):
        raise ValueError("With a table, give each role as column names, not as values.")
    for name in wanted:
        if not (stored := _stored_names(name, names)):
            raise no_such_column(name, names)
        if len(stored) > 1:
            raise ValueError(f"The table has several columns called {name!r}. Rename them.")
        if name in columns:
            raise ValueError(f"Column {name!r} is listed twice. List it once.")
        columns[name] = series(table[stored[0]], name)
    return columns


def _columns_of(values: Any, role: str) -> list[Any]:
    if is_table(values):
        return [*select(values, names_of(values)).values()]
    if hasattr(values, "dtype") and hasattr(values, "to_numpy"):
        return [values]
    # A list of rows may mix numbers and text, which NumPy would all turn into text.
    matrix = np.asanyarray(values, dtype=object if isinstance(values, Sequence) else None)
    if matrix.ndim not in (1, 2):
        raise ValueError(
            f"{role} must be an array of one or two dimensions, not {values!r:.40}. "
            "To use column names, pass the table first."
        )
    return [matrix] if matrix.ndim == 1 else [*matrix.T]


def from_values(values: Any, role: str) -> Columns:
    """A role that was given as values. Unnamed columns are called `role[position]`."""
    if is_table(values):
        return select(values, names_of(values))
    if isinstance(values, list | tuple) and not values:
        return {}
    named = {f"{role}[{position}]": x for position, x in enumerate(_columns_of(values, role))}
    return {name: series(x, name) for name, x in named.items()}


def common_length(columns: Sequence[pd.Series]) -> int:
    first = columns[0]
    for column in columns[1:]:
        if len(column) != len(first):
            raise ValueError(
                f"{column.name!r} has {len(column)} rows, but {first.name!r} has {len(first)}."
            )
    return len(first)


def check_same_order(given: Iterable[Any]) -> None:
    """Rows are paired by position, which is a mistake if their labels say otherwise."""
    indexes = [data.index for data in given if isinstance(data, pd.Series | pd.DataFrame)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.sort_values().equals(indexes[0].sort_values()):
            raise ValueError("The roles have the same index in different orders. Sort them alike.")


def query_columns(
    rows: Any, needed: Sequence[Hashable], covariates: Sequence[Hashable], is_named: bool
) -> tuple[int, Columns]:
    """The `needed` columns of query rows. An array holds all the covariates, or just those."""
    if is_named and isinstance(rows, pd.Series) and rows.name is not None:
        rows = rows.to_frame()
    if is_named and is_table(rows):
        columns = select(rows, needed)
        return common_length([*columns.values()]) if columns else len(rows), columns
    given = _columns_of(rows, "rows")
    if not needed or not len(rows):
        return len(rows), {name: pd.Series([], name=name) for name in needed}
    for layout in (covariates, needed):
        if len(given) == len(layout):
            return len(given[0]), {name: series(given[layout.index(name)], name) for name in needed}
    raise ValueError(
        f"The rows have shape {np.shape(rows)}, but must have {len(needed)} columns: "
        f"{', '.join(map(str, needed))}."
    )
