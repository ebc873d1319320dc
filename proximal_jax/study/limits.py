"""The largest tables that are accepted. Columns are counted after text is coded."""

MAX_ROWS = 1_000_000
MAX_COLUMNS = 500
MAX_CELLS = 20_000_000
MAX_LEVELS = 100
MAX_EDGES = 5_000_000


def rows_allowed(columns: int, most_rows: int = MAX_ROWS) -> int:
    """A reader can stop one row after this."""
    return min(most_rows, MAX_CELLS // columns)


def check_size(rows: int, columns: int, most_rows: int = MAX_ROWS) -> None:
    for count, limit, what in [
        (rows, most_rows, "rows"),
        (columns, MAX_COLUMNS, "columns in use, with each level of a text column counted"),
        (rows * columns, MAX_CELLS, "cells in use"),
    ]:
        if count > limit:
            raise ValueError(
                f"The table has at least {count:,} {what}, and the limit is {limit:,}. "
                "Use a random sample of the rows, or fewer columns."
            )
