"""Numbers and dates out of cells that were saved as text."""

import pandas as pd

from proximal_jax.study import values

_NUMBER = r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_SPACES = "[ '\u00a0\u202f\u2019]"
# Each mark for thousands, and a number in which it can be nothing else.
_GROUPINGS = {
    ",": r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:,\d{3}|\.\d+)",
    r"\.": r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:\.\d{3}|,\d+)",
    _SPACES: rf"[-+]?[1-9]\d{{0,2}}(?:{_SPACES}\d{{3}})+(?:[.,]\d+)?",
}


def _is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def _ungrouped(text: pd.Series) -> pd.Series:
    """Without its marks for thousands, if one of its own cells proves what they are."""
    for mark, proof in _GROUPINGS.items():
        if (is_proof := text.str.fullmatch(proof)).any():
            is_grouped = is_proof | text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}{mark}\d{{3}}")
            text = text.mask(is_grouped, text.str.replace(mark, "", regex=True))
    return text


def _written_numbers(column: pd.Series) -> pd.Series:
    """The cells of a mostly numeric column that hold a number as text."""
    is_written = [isinstance(cell, str) for cell in column] if column.dtype == object else None
    text = (column.dropna() if is_written is None else column[is_written]).astype("string")
    if text.str.fullmatch(_NUMBER).all():
        return text
    text = _ungrouped(text.str.strip().str.replace(values.MINUS, "-"))
    is_number = text.str.fullmatch(_NUMBER).astype(bool)
    n_words = (~values.is_absent(text[~is_number])).sum()
    n_numbers = is_number.sum() + column.count() - len(text)
    return text[is_number & (n_numbers > n_words)]


def has_commas(table: pd.DataFrame) -> bool:
    """In numbers, that is."""
    texts = (column for _, column in table.items() if _is_text(column))
    suspects = (x for x in texts if x.astype("string").str.contains(",", regex=False).any())
    return any(_written_numbers(x).str.contains(",", regex=False).any() for x in suspects)


def _check_marks(written: pd.Series, expects_commas: bool) -> None:
    """All must be decimal marks. One that could be for thousands is not guessed."""
    commas, points = (written[written.str.contains(mark, regex=False)] for mark in ",.")
    marked = points if expects_commas and not len(commas) else commas
    if len(commas) and len(points):
        marked, problem = min(commas, points, key=len), "and numbers have both commas and points"
    elif len(marked) and marked.str.fullmatch(_MAYBE_THOUSANDS).all():
        problem = "where the mark could be for decimals or for thousands"
    else:
        return
    name, place = marked.index[0]
    raise ValueError(
        f"Column {name!r} has {marked.iloc[0]!r} at {written.index.names[1]} {place}, {problem}. "
        "Save the file with commas between cells, decimal points and no thousands separators."
    )


def _typed(column: pd.Series, written: pd.Series) -> pd.Series:
    if not len(written):
        return values.with_dates(column)
    written = written.str.replace(",", ".")
    if len(written) == column.count():  # Nearly always, and several times as quick.
        return pd.to_numeric(written.astype(object)).reindex(column.index)
    is_written = column.index.isin(written.index)
    cells = column.to_numpy(object, na_value=None, copy=True)
    cells[is_written] = written.to_numpy(object)
    column = pd.Series(cells, column.index, object)
    is_missing = ~is_written
    is_missing[~is_written] = values.labels(column[~is_written]) == ""
    try:
        return pd.to_numeric(column.mask(is_missing))
    except (ValueError, TypeError):
        return column  # A stray word is reported once the column has a role.


def typed(table: pd.DataFrame, *, expects_commas: bool = False) -> pd.DataFrame:
    """Where commas are the expected decimal mark, a point may be for thousands."""
    written = {name: _written_numbers(x) for name, x in table.items() if _is_text(x)}
    if written:
        _check_marks(pd.concat(written), expects_commas)
    if not expects_commas:  # One column's decimal commas then prove nothing of another's.
        for name, cells in written.items():
            _check_marks(pd.concat({name: cells}), expects_commas)
    columns = {n: _typed(x, written[n]) if n in written else x for n, x in table.items()}
    return pd.DataFrame(columns, table.index, copy=False)
