"""Delimited text files as people save them."""

import csv
import gzip
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from proximal_jax.study import limits
from proximal_jax.study.frames import no_such_column
from proximal_jax.study.values import MISSING

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_EMPTY = [spelling for text in MISSING for spelling in {text, text.upper()}]


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def _find_header(path: Path, names: Sequence[str]) -> tuple[int, str, list[str]]:
    """The line and the separator that show the most of the wanted names."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(
        path, "rt", encoding="utf-8-sig"
    ) as file:
        lines = list(islice(file, _LINES_ABOVE_HEADER))
    if not "".join(lines).strip():
        raise ValueError(f"{path} is empty.")
    wanted = {_plain(name) for name in names}
    splits = [
        (
            number,
            separator,
            next(csv.reader([line], delimiter=separator, skipinitialspace=True), []),
        )
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
    ]
    return max(splits, key=lambda split: (len(wanted & {*map(_plain, split[2])}), len(split[2])))


def _position(name: str, header: list[str]) -> int:
    exact = [index for index, cell in enumerate(header) if cell.strip() == name]
    matches = exact or [index for index, cell in enumerate(header) if _plain(cell) == _plain(name)]
    if not matches:
        raise no_such_column(name, header)
    if len(matches) > 1:
        raise ValueError(f"The file has several columns called {name!r}. Rename them.")
    return matches[0]


def _cells_like(frame: pd.DataFrame, pattern: str) -> pd.Series:
    cells = frame.select_dtypes(exclude=["number", "bool"]).stack().astype(str).str.strip()
    return cells[cells.str.fullmatch(pattern, na=False)]


def _ambiguous(cells: pd.Series, problem: str) -> ValueError:
    (line, name), value = cells.index[0], cells.iloc[0]
    return ValueError(
        f"Column {name!r} has {value!r} at line {line}, {problem}. "
        "Save the file with one decimal mark and without thousands separators."
    )


def _read(path: Path, names: Sequence[str]) -> pd.DataFrame:
    skipped, separator, header = _find_header(path, names)
    positions = [_position(name, header) for name in names]

    def read(decimal: str) -> pd.DataFrame:
        # A spare column shows a line that is too long, whose cells would be in the wrong places.
        frame = pd.read_csv(
            path,
            sep=separator,
            decimal=decimal,
            encoding="utf-8-sig",
            skiprows=skipped + 1,
            names=range(len(header) + 1),
            index_col=False,
            nrows=limits.MAX_ROWS + 1,
            na_values=_EMPTY,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
        limits.check_size(len(frame), len(names))
        frame.index = pd.RangeIndex(skipped + 2, skipped + 2 + len(frame), name="line")
        if (line := frame[len(header)].first_valid_index()) is not None:
            raise ValueError(
                f"Line {line} of {path} has more cells than the header's {len(header)}."
            )
        return frame.dropna(how="all")[positions].set_axis(names, axis=1)

    frame = read(".")
    commas = _cells_like(frame, r"[-+]?\d*,\d+([eE][-+]?\d+)?")
    if commas.empty:
        return frame
    could_be_thousands = commas.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}")
    if could_be_thousands.all():
        raise _ambiguous(commas, "where the comma could mark decimals or thousands")
    frame = read(",")
    if not (points := _cells_like(frame, r"[-+]?[\d.]*\.\d+(,\d+)?")).empty:
        raise _ambiguous(points, "though other numbers have a decimal comma")
    return frame


def read_table(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """The named columns, in any letter case, indexed by their line in the file."""
    try:
        return _read(path, list(dict.fromkeys(names)))
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (pd.errors.ParserError, csv.Error, EOFError) as error:
        raise ValueError(f"Cannot read {path} as a table: {error}") from error
