"""Parquet and Stata files, whose columns have names and types of their own."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from proximal_jax.study import limits
from proximal_jax.study.files.source import Source


def _arranged(table: pd.DataFrame, stored: dict[str, str]) -> pd.DataFrame:
    table = table[[*stored.values()]].set_axis([*stored], axis=1)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))


@contextmanager
def open_parquet(path: Path) -> Iterator[Source]:
    from pyarrow import ArrowException, parquet

    def read(wanted: dict[str, int], most_rows: int) -> pd.DataFrame:
        limits.check_size(reader.metadata.num_rows, len(wanted), most_rows)
        stored = {name: header[position] for name, position in wanted.items()}
        # Without its metadata, a column that pandas saved as the index is like any other.
        table = reader.read([*{*stored.values()}]).to_pandas(ignore_metadata=True)
        return _arranged(table, stored)

    with path.open("rb") as file:
        try:
            reader = parquet.ParquetFile(file)
            header = [x for x in reader.schema_arrow.names if not x.startswith("__index_level_")]
            yield Source(header, read)
        except (ArrowException, OSError) as error:
            raise ValueError(f"Cannot read {path} as a Parquet file: {error}") from error


def _labelled(column: pd.Series) -> pd.Series:
    """Labels on only some values, such as 99 for 'Refused', do not make numbers categories."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    is_whole = all(isinstance(level, str) for level in column.cat.categories)
    return column if is_whole else column.astype(object)


@contextmanager
def _stata_errors(path: Path) -> Iterator[None]:
    try:
        yield
    # pandas has no error of its own for a damaged file.
    except (ValueError, LookupError, struct.error) as error:
        raise ValueError(f"Cannot read {path} as a Stata file: {str(error).strip()}") from error


@contextmanager
def open_stata(path: Path) -> Iterator[Source]:
    def read(wanted: dict[str, int], most_rows: int) -> pd.DataFrame:
        stored = {name: header[position] for name, position in wanted.items()}
        enough = limits.rows_allowed(len(wanted), most_rows)
        table = pd.DataFrame(columns=[*stored.values()])
        with _stata_errors(path), suppress(StopIteration):  # Which means that it has no rows.
            table = reader.read(enough + 1, columns=[*{*stored.values()}])
        limits.check_size(len(table), len(wanted), most_rows)
        return _arranged(pd.DataFrame({name: _labelled(x) for name, x in table.items()}), stored)

    with pd.read_stata(path, iterator=True) as reader:
        with _stata_errors(path):
            header = [*reader.variable_labels()]
        yield Source(header, read)
