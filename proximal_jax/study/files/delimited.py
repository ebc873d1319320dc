"""CSV and TSV, which may be gzipped."""

import csv
import gzip
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from proximal_jax.study import limits
from proximal_jax.study.files import cells, header
from proximal_jax.study.files.source import Source

_SEPARATORS = ";\t|,"  # The comma loses a tie, since names and numbers may hold one.


class _Layout(NamedTuple):
    separator: str
    lines_above_data: int
    header: list[str]


def _open(path: Path, skip: int = 0) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    file = opener(path, "rt", encoding="utf-8-sig")
    for _ in range(skip):
        file.readline()
    return file


def _layout(lines: list[str], separator: str, names: Sequence[str]) -> tuple[tuple, _Layout]:
    """The layout under one separator, and how well that separator suits the lines."""
    records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row, records.line_num) for row in records), strict=True)
    if not any(map(header.extent, rows)):
        return (-1, 0), _Layout(separator, 0, [])
    index = header.find(rows, names)
    n_alike = Counter(len(row) for row in rows[index:] if len(row) > 1)[len(rows[index])]
    merit = header.count_found(rows[index], names), n_alike
    return merit, _Layout(separator, ends[index], rows[index])


def _holds_rows(cell: str, layout: _Layout) -> bool:
    """Two stray quotation marks in a column make one cell of all the lines between them."""
    per_line, n_breaks = len(layout.header) - 1, cell.count("\n")
    return per_line > 1 and n_breaks > 0 and cell.count(layout.separator) == per_line * n_breaks


def _scan(
    path: Path, layout: _Layout, n_columns: int, most_rows: int
) -> tuple[pd.Index, list[int]]:
    """The line of each record, and which are blank. pandas would misread a ragged one."""
    named, width = header.extent(layout.header), len(layout.header)
    lines, blanks, enough = array("q"), [], limits.rows_allowed(n_columns, most_rows)
    with _open(path, layout.lines_above_data) as file:
        records = csv.reader(file, delimiter=layout.separator, skipinitialspace=True)
        end = layout.lines_above_data
        for index, row in enumerate(records):
            start, end = end + 1, layout.lines_above_data + records.line_num
            if end > start and any(_holds_rows(cell, layout) for cell in row):
                raise ValueError(
                    f"Quotation marks join lines {start} to {end} of {path} into one row, though "
                    "each looks like a row of its own. Remove the marks, or the line breaks."
                )
            if not any(map(str.strip, row)):
                blanks.append(index)
                continue
            lines.append(end)
            if len(row) != width and (len(row) < named or any(row[width:])):
                raise ValueError(
                    f"Line {lines[-1]} of {path} has {len(row)} cells, and the header has "
                    f"{named}. Correct that line, or remove it."
                )
            if len(lines) > enough:
                break
    limits.check_size(len(lines), n_columns, most_rows)
    return pd.Index(np.array(lines), name="line"), blanks


def _read(path: Path, layout: _Layout, wanted: dict[str, int], most_rows: int) -> pd.DataFrame:
    lines, blanks = _scan(path, layout, len(wanted), most_rows)
    if lines.empty:
        return pd.DataFrame()

    def parse(dtype: type | None) -> pd.DataFrame:
        with _open(path, layout.lines_above_data) as file:
            table = pd.read_csv(
                file,
                sep=layout.separator,
                header=None,
                usecols=[*{*wanted.values()}],
                skiprows=blanks,
                dtype=dtype,
                na_values=["", "NA", "NaN"],
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,
            )
        return table[[*wanted.values()]].set_axis([*wanted], axis=1).set_axis(lines)

    # Where commas may be decimal marks, 1.200 may be over a thousand: only its text can tell.
    expects_commas = layout.separator == ";"
    if expects_commas or cells.has_commas(table := parse(None)):
        table = parse(str)
    return cells.typed(table, expects_commas=expects_commas)


@contextmanager
def open_text(path: Path, names: Sequence[str]) -> Iterator[Source]:
    try:
        with _open(path) as file:
            lines = [*islice(file, header.ROWS_SEARCHED)]
        if not "".join(lines).strip(f"{_SEPARATORS} \n"):
            raise ValueError(f"{path} is empty.")
        layouts = (_layout(lines, separator, names) for separator in _SEPARATORS)
        _, layout = max(layouts, key=lambda candidate: candidate[0])
        yield Source(layout.header, partial(_read, path, layout))
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or, if it is an Excel, Parquet "
            "or Stata file, end its name with .xlsx, .parquet or .dta."
        ) from error
    except (pd.errors.ParserError, csv.Error, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"Cannot read {path} as a table: {error}") from error
