"""Finding the row of names, and the wanted columns in it, whatever the format."""

from collections.abc import Sequence
from statistics import median_high

from proximal_jax.study.frames import no_such_column
from proximal_jax.study.values import tidy

ROWS_SEARCHED = 50


def plain_name(name: str) -> str:
    return tidy(name.replace("_", " ")).casefold()


def spelled_as(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Like the names in a header, these may be in any letter case."""
    spellings = {plain_name(name): name for name in known}
    return [name if name in known else spellings.get(plain_name(name), name) for name in names]


def names_in(cells: Sequence[str]) -> list[str]:
    return [*dict.fromkeys(filter(None, map(tidy, cells)))]


def extent(cells: Sequence[str]) -> int:
    """The width of a row, without the empty cells that spreadsheets pad it with."""
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def count_found(cells: Sequence[str], names: Sequence[str]) -> int:
    return len({*map(plain_name, names)} & {*map(plain_name, cells)}) if names else 0


def find(rows: Sequence[Sequence[str]], names: Sequence[str]) -> int:
    """The first row with the most of the wanted names, and as full as the table's own rows."""
    filled = {index: sum(bool(cell.strip()) for cell in row) for index, row in enumerate(rows)}
    extents = {index: extent(rows[index]) for index, count in filled.items() if count}
    usual_extent = median_high(extents.values())
    usual_filled = median_high(filled[index] for index in extents)

    def likeness(index: int) -> tuple[int, bool]:
        # One cell may be empty: pandas and R give their row numbers no name.
        is_full = extents[index] >= usual_extent and filled[index] >= usual_filled - 1
        return count_found(rows[index], names), is_full

    return max(extents, key=likeness)


def positions(cells: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each name is. Letter case counts only if it tells two columns apart."""
    exact, plain = [*map(tidy, cells)], [*map(plain_name, cells)]
    found = []
    for name in names:
        known, key = (exact, tidy(name)) if tidy(name) in exact else (plain, plain_name(name))
        if not key or key not in known:
            raise no_such_column(name, names_in(cells))
        if known.count(key) > 1:
            raise ValueError(f"The file has several columns called {name!r}. Rename them.")
        found.append(known.index(key))
    return found
