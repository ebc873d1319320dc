"""Uploads and bundled cases. They reach the disk only while they are being read."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import sep
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from proximal_jax.data import CASES
from proximal_jax.study import files, limits

_SHOWN_ROWS, _SHOWN_COLUMNS = 8, 40


@contextmanager
def private_folder() -> Iterator[Path]:
    """Only its owner can open it, and it is gone afterwards, so messages do not name it."""
    with TemporaryDirectory(prefix="proximal-jax-") as folder:
        try:
            yield Path(folder)
        except (ValueError, OSError) as error:
            raise ValueError(str(error).replace(f"{folder}{sep}", "")) from error


@dataclass(frozen=True)
class File:
    name: str
    content: bytes = field(repr=False)
    key: str
    """Tells this file from another of the same name."""
    _columns: dict[str, pd.Series] = field(default_factory=dict, repr=False, compare=False)

    def save(self, folder: Path) -> Path:
        path = folder / Path(self.name).name
        path.write_bytes(self.content)
        return path

    def _read(self, names: list[str]) -> pd.DataFrame:
        with private_folder() as folder:
            return files.read_table(self.save(folder), names, limits.MAX_ROWS)

    @cached_property
    def names(self) -> list[str]:
        with private_folder() as folder:
            return [*dict.fromkeys(files.column_names(self.save(folder)))]

    def column(self, name: str) -> pd.Series:
        if name not in self._columns:
            self._columns[name] = self._read([name])[name]
        return self._columns[name]

    @cached_property
    def preview(self) -> tuple[pd.DataFrame, int] | ValueError:
        """The first rows, and how many there are. A fault may be in a column that goes unused."""
        try:
            table = self._read(self.names[:_SHOWN_COLUMNS])
        except ValueError as error:
            return error
        return table.head(_SHOWN_ROWS).copy(), len(table)


@dataclass(frozen=True)
class Source:
    title: str
    table: File
    story: str = ""
    query: dict[str, Any] = field(default_factory=dict)
    """As in a query file. The form starts from it."""
    edges: File | None = None


def bundled_cases() -> list[Source]:
    cases = []
    for name, case in json.loads((CASES / "index.json").read_text()).items():
        query = tomllib.loads((CASES / f"{name}.toml").read_text())
        table, *edges = (
            File(Path(file).name, (CASES / file).read_bytes(), name)
            for file in (case["table"], query.get("edges"))
            if file
        )
        cases.append(Source(case["title"], table, case["story"], query, *edges))
    return cases
