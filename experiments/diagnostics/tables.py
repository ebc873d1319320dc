"""Markdown tables."""

import pandas as pd
from pandas.api.types import is_float


def markdown(corner: str, rows: dict[str, dict[str, str]]) -> str:
    """Each row is a label and its cells by column. A missing cell is left blank."""
    columns = [*dict.fromkeys(column for cells in rows.values() for column in cells)]
    lines = [[corner, *columns], ["---"] * (1 + len(columns))]
    lines += [[label, *(cells.get(name, "") for name in columns)] for label, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def frame_markdown(corner: str, frame: pd.DataFrame, number: str = "{:.3f}") -> str:
    def cell(value: object) -> str:
        return "" if pd.isna(value) else number.format(value) if is_float(value) else str(value)

    return markdown(corner, frame.map(cell).to_dict("index"))
