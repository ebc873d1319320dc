"""What each format provides."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd


class Source(NamedTuple):
    header: list[str]
    read: Callable[[dict[str, int], int], pd.DataFrame]
    """From each wanted name's position in the header, and a limit on rows, to those columns."""
