"""A folder of results, with one file for each method and episode.

design.json                  what decides the data
methods/NAME/method.json     what decides the estimator
methods/NAME/weights.json    the checksum of its weights, if it has any
methods/NAME/not_run.json    the rows that could not run, and why
methods/NAME/episodes/*.json
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pandas as pd

from experiments.evaluation.config import Method
from experiments.evaluation.designs import Episode
from experiments.evaluation.scoring import Scores
from proximal_jax.files import write_atomically


def _write(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps(content).encode())


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is damaged. Delete it, and run again.") from error


def _agree(path: Path, settings: dict[str, Any], remedy: str) -> None:
    """Record the settings, or check them against those recorded."""
    if not path.exists():
        _write(path, settings)
    old, new = _read(path), json.loads(json.dumps(settings))
    if changed := [key for key in old | new if old.get(key) != new.get(key)]:
        changes = "; ".join(f"{key} was {old.get(key)} and is {new.get(key)}" for key in changed)
        raise ValueError(f"{path.parent} holds results of other settings: {changes}. {remedy}")


class Store:
    def __init__(self, folder: Path, design: dict[str, Any]) -> None:
        self.folder, self.design = folder, design
        _agree(folder / "design.json", design, "Use another folder.")

    def _home(self, name: str) -> Path:
        return self.folder / "methods" / quote(name, safe="(),+=").replace(".", "%2E")

    def _file(self, name: str, episode: Episode) -> Path:
        return self._home(name) / "episodes" / f"{quote('_'.join(map(str, episode)), safe='')}.json"

    def _pin(self, name: str, file: str, settings: dict[str, Any]) -> None:
        _agree(self._home(name) / file, settings, f"Start it afresh with --redo {name!r}.")

    @property
    def names(self) -> list[str]:
        return sorted(unquote(p.parent.name) for p in self.folder.glob("methods/*/method.json"))

    def register(self, name: str, method: Method) -> None:
        self._pin(name, "method.json", asdict(method))

    def forget(self, name: str) -> None:
        if name not in self.names:
            raise ValueError(f"{self.folder} has no method {name!r}: {', '.join(self.names)}.")
        shutil.rmtree(self._home(name))

    def rows(self, name: str, episode: Episode) -> dict[str, Scores]:
        path = self._file(name, episode)
        return _read(path)["rows"] if path.exists() else {}

    def add(self, name: str, episode: Episode, rows: dict[str, Scores]) -> None:
        """Rows that are stored already stay as they are."""
        for checksum in {scores.get("weights") for scores in rows.values()} - {None}:
            self._pin(name, "weights.json", {"weights": checksum})
        if rows:
            record = {"episode": episode._asdict(), "rows": rows | self.rows(name, episode)}
            _write(self._file(name, episode), record)

    def not_run(self, name: str) -> dict[str, str]:
        path = self._home(name) / "not_run.json"
        return _read(path) if path.exists() else {}

    def mark_not_run(self, name: str, reasons: dict[str, str]) -> None:
        if reasons:
            _write(self._home(name) / "not_run.json", self.not_run(name) | reasons)

    def _method(self, name: str) -> Method:
        return Method(**_read(self._home(name) / "method.json"))

    def _episodes(self, name: str) -> list[tuple[Episode, dict[str, Scores]]]:
        records = map(_read, sorted(self._home(name).glob("episodes/*.json")))
        return [(Episode(**record["episode"]), record["rows"]) for record in records]

    def merge(self, folder: Path) -> None:
        """Copy in the episodes that another folder of the same settings has and this one lacks."""
        if not (folder / "design.json").exists():
            raise ValueError(f"{folder} holds no results to merge.")
        other = Store(folder, self.design)
        for name in other.names:
            self.register(name, other._method(name))
            self.mark_not_run(name, other.not_run(name))
            for episode, rows in other._episodes(name):
                self.add(name, episode, rows)

    def load(self) -> pd.DataFrame:
        """One line for each row of each method, on each episode."""
        families = {name: self._method(name).family for name in self.names}
        return pd.DataFrame(
            {"method": name, "family": family, "row": row, **episode._asdict(), **scores}
            for name, family in families.items()
            for episode, rows in self._episodes(name)
            for row, scores in rows.items()
        )
