"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from proximal_jax.study import limits, values
from proximal_jax.study.files import cells, header
from proximal_jax.study.files.source import Source


class _Sheet(NamedTuple):
    content: Any
    rows_above_data: int
    header: list[str]

    def read(self, wanted: dict[str, int], most_rows: int) -> pd.DataFrame:
        rows = self.content.to_python(skip_empty_area=False)[self.rows_above_data :]
        kept = {
            number: row
            for number, row in enumerate(rows, self.rows_above_data + 1)
            if any(not isinstance(cell, str) or cell.strip() for cell in row)
        }
        limits.check_size(len(kept), len(wanted), most_rows)
        # An error such as #N/A arrives as an empty cell.
        columns = {
            name: [None if row[position] == "" else row[position] for row in kept.values()]
            for name, position in wanted.items()
        }
        return cells.typed(pd.DataFrame(columns, pd.Index([*kept], name="row")))


def _sheets(book: Any, titles: list[str], names: Sequence[str]) -> Iterator[tuple[str, _Sheet]]:
    for title in titles:
        content = book.get_sheet_by_name(title, load_merged_cells=False)
        top = content.to_python(skip_empty_area=False, nrows=header.ROWS_SEARCHED)
        rows = [[values.label_of(cell, literal=True) for cell in row] for row in top]
        if any(map(any, rows)):
            index = header.find(rows, names)
            yield title, _Sheet(content, index + 1, rows[index])


def _choose(path: Path, sheets: dict[str, _Sheet], names: Sequence[str] | None) -> _Sheet:
    def merit(sheet: _Sheet) -> tuple[int, int]:
        size = sheet.content.height * sheet.content.width
        return header.count_found(sheet.header, names or ()), size

    if names is None:  # A sheet of notes has one column, or nothing below its first row.
        rivals = [t for t, x in sheets.items() if min(x.content.height, x.content.width) > 1]
    else:
        needed = header.count_found(names, names)
        rivals = [title for title, x in sheets.items() if names and merit(x)[0] == needed]
    if len(rivals) > 1:
        raise ValueError(
            f"{path} has {'those columns' if names else 'tables'} in several sheets: "
            f"{', '.join(map(repr, rivals))}. Save the one that you mean as a file of its own "
            "or, in Python, name it with read_table's `sheet`."
        )
    return sheets[rivals[0]] if rivals else max(sheets.values(), key=merit)


@contextmanager
def open_workbook(path: Path, names: Sequence[str] | None, sheet: str | None) -> Iterator[Source]:
    """The sheet with the wanted names: if empty, the largest, and if None, the only table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        titles = [
            x.name
            for x in book.sheets_metadata
            if x.typ == SheetTypeEnum.WorkSheet
            and (x.visible == SheetVisibleEnum.Visible if sheet is None else x.name == sheet)
        ]
        if sheet is not None and not titles:
            raise ValueError(f"{path} has no sheet {sheet!r}. Its sheets are {book.sheet_names}.")
        sheets = dict(_sheets(book, titles, names or ()))
    except CalamineError as error:
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from error
    if not sheets:
        raise ValueError(f"{path} is empty.")
    chosen = _choose(path, sheets, names)
    yield Source(chosen.header, chosen.read)
