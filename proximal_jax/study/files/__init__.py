"""Tables in files, as people save them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import pandas as pd

from proximal_jax.study import frames, limits
from proximal_jax.study.files import columnar, delimited, header, workbook
from proximal_jax.study.files.header import plain_name, spelled_as
from proximal_jax.study.files.source import Source

__all__ = ["SUFFIXES", "column_names", "plain_name", "read_table", "spelled_as"]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COLUMNAR = {
    ".parquet": columnar.open_parquet,
    ".pq": columnar.open_parquet,
    ".dta": columnar.open_stata,
}
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *_WORKBOOKS, *_COLUMNAR)


def _open(
    path: Path, names: Sequence[str] | None, sheet: str | None
) -> AbstractContextManager[Source]:
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        return workbook.open_workbook(path, names, sheet)
    if sheet is not None:
        raise ValueError(f"{path} is not a workbook, so it has no sheet {sheet!r}.")
    if suffix in _COLUMNAR:
        return _COLUMNAR[suffix](path)
    return delimited.open_text(path, names or ())


def column_names(path: str | Path) -> list[str]:
    """The names in a file's header. In a workbook, those of its largest sheet."""
    with _open(Path(path), (), None) as source:
        return header.names_in(source.header)


def read_table(
    path: str | Path,
    names: Sequence[str] | None = None,
    most_rows: int = limits.MAX_ROWS,
    *,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or Stata file as the command line does.

    Args:
        path: Its ending tells the format. Any other ending means delimited text.
        names: The columns to read, in any letter case. By default, all that have a name.
        most_rows: A longer table is an error.
        sheet: In a workbook. By default, the one that has the columns.

    Returns:
        The columns as `names` spells them, indexed by their line or row in the file.
    """
    wanted = None if names is None else [*dict.fromkeys(map(str, frames.listed(names)))]
    with _open(Path(path), wanted, sheet) as source:
        wanted = header.names_in(source.header) if wanted is None else wanted
        if not wanted:
            raise ValueError(f"There are no columns to read from {path}.")
        limits.check_size(0, len(wanted))
        positions = header.positions(source.header, wanted)
        table = source.read(dict(zip(wanted, positions, strict=True)), most_rows)
    if table.empty:
        raise ValueError(f"{path} has no rows below its header.")
    return table
