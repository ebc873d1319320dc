"""Delimited text files as people save them."""

import csv
import gzip
import zlib
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import pandas as pd

from proximal_jax.study import limits
from proximal_jax.study.frames import no_such_column

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_EMPTY = ["", "NA", "NaN"]
_NUMBER = r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2}([.,]\d{3})+"


class _Header(NamedTuple):
    lines_above: int
    separator: str
    cells: list[str]


def _open(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def plain_name(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def spelled_as(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Like the names in a header, these may be in any letter case."""
    spellings = {plain_name(name): name for name in known}
    return [name if name in known else spellings.get(plain_name(name), name) for name in names]


def _find_header(path: Path, names: Sequence[str]) -> _Header:
    """The line and the separator that show the most of the wanted names."""
    with _open(path) as file:
        lines = list(islice(file, _LINES_ABOVE_HEADER))
    if not "".join(lines).strip():
        raise ValueError(f"{path} is empty.")
    wanted = {plain_name(name) for name in names}
    headers = [
        _Header(number, mark, next(csv.reader([line], delimiter=mark, skipinitialspace=True), []))
        for number, line in enumerate(lines)
        for mark in _SEPARATORS
    ]
    return max(headers, key=lambda h: (len(wanted & {*map(plain_name, h.cells)}), len(h.cells)))


def _position(name: str, cells: list[str]) -> int:
    exact = [index for index, cell in enumerate(cells) if cell.strip() == name]
    matches = exact or [i for i, cell in enumerate(cells) if plain_name(cell) == plain_name(name)]
    if not matches:
        raise no_such_column(name, cells)
    if len(matches) > 1:
        raise ValueError(f"The file has several columns called {name!r}. Rename them.")
    return matches[0]


def _data_lines(path: Path, header: _Header, most_rows: int) -> dict[int, int]:
    """The line of each record that is not blank. A ragged one would be misread."""
    named, lines = max(i for i, cell in enumerate(header.cells) if cell.strip()) + 1, {}
    with _open(path) as file:
        body = islice(file, header.lines_above + 1, None)
        records = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
        for index, cells in enumerate(records):
            if not any(map(str.strip, cells)):
                continue
            lines[index] = header.lines_above + 1 + records.line_num
            if len(cells) < named or any(cells[len(header.cells) :]):
                raise ValueError(
                    f"Line {lines[index]} of {path} has {len(cells)} cells, and the header has "
                    f"{named}. Correct that line, or remove it."
                )
            if len(lines) > most_rows:
                break
    return lines


def _decimal_mark(text: pd.DataFrame, separator: str) -> str:
    """The one that the numeric columns use. A mark that could be for thousands is not guessed."""
    cells = text.stack().dropna().astype(str).str.strip()
    is_number = cells.str.fullmatch(_NUMBER)
    cells = cells[is_number & (is_number.groupby(level=1).transform("mean") > 0.5)]
    commas, points = (cells[cells.str.contains(mark, regex=False)] for mark in ",.")
    marked = commas if len(commas) or separator != ";" else points
    if len(commas) and len(points):
        marked, problem = min(commas, points, key=len), "and numbers have both commas and points"
    elif len(marked) and marked.str.fullmatch(_THOUSANDS).all():
        problem = "where the mark could be for decimals or for thousands"
    else:
        return "," if len(commas) else "."
    (line, name), value = marked.index[0], marked.iloc[0]
    raise ValueError(
        f"Column {name!r} has {value!r} at line {line}, {problem}. "
        "Save the file with commas between cells, decimal points and no thousands separators."
    )


def _read(path: Path, names: Sequence[str], most_rows: int) -> pd.DataFrame:
    header = _find_header(path, names)
    positions, lines = (
        [_position(name, header.cells) for name in names],
        _data_lines(path, header, most_rows),
    )
    limits.check_size(len(lines), len(names), most_rows)
    if not lines:
        raise ValueError(f"{path} has no rows below its header.")

    def read(**options: object) -> pd.DataFrame:
        with _open(path) as file:
            for _ in range(header.lines_above):
                file.readline()
            frame = pd.read_csv(
                file,
                sep=header.separator,
                usecols=positions,
                index_col=False,
                na_values=_EMPTY,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                **options,
            )
        frame = frame.set_axis(sorted({*positions}), axis=1).iloc[list(lines)][positions]
        return frame.set_axis(names, axis=1).set_axis(pd.Index(lines.values(), name="line"))

    frame = read()
    unparsed = frame.select_dtypes(exclude=["number", "bool"])
    has_commas = any("," in str(cell) for _, column in unparsed.items() for cell in column.unique())
    if header.separator != ";" and not has_commas:
        return frame
    text = read(dtype=str)
    if _decimal_mark(text, header.separator) == ".":
        return frame
    return text.replace(r"^\s*([-+]?\d*),(\d+([eE][-+]?\d+)?)\s*$", r"\1.\2", regex=True)


def read_table(path: Path, names: Sequence[str], most_rows: int = limits.MAX_ROWS) -> pd.DataFrame:
    """The named columns, in any letter case, indexed by their line in the file."""
    try:
        return _read(path, list(dict.fromkeys(names)), most_rows)
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (pd.errors.ParserError, csv.Error, EOFError, zlib.error) as error:
        raise ValueError(f"Cannot read {path} as a table: {error}") from error
