"""Typed dataclasses from TOML files. A file may extend another with `base = "name or path"`."""

import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import dacite
import tomli_w
from etils import epath

ConfigT = TypeVar("ConfigT")
BUNDLED = Path(__file__).with_name("configs")


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        name: _merge(base[name], value)
        if isinstance(value, dict) and isinstance(base.get(name), dict)
        else value
        for name, value in changes.items()
    }


def _read_table(
    source: str, folder: epath.Path, bundled: Path, seen: tuple[str, ...] = ()
) -> dict[str, Any]:
    names = sorted(path.stem for path in bundled.glob("*.toml"))
    path = epath.Path(bundled / f"{source}.toml" if source in names else source)
    path = path if path.is_absolute() else folder / path
    if not path.exists() or path.is_dir():
        raise ValueError(f"No config {source!r}: give a TOML file or one of {', '.join(names)}.")
    if str(path) in seen:
        raise ValueError(f"The config {path} is its own base.")
    table = tomllib.loads(path.read_text())
    if "base" not in table:
        return table
    return _merge(_read_table(table.pop("base"), path.parent, bundled, (*seen, str(path))), table)


def from_table(kind: type[ConfigT], table: dict[str, Any]) -> ConfigT:
    return dacite.from_dict(kind, table, dacite.Config(cast=[tuple], strict=True))


def read_config(kind: type[ConfigT], source: str, bundled: Path = BUNDLED) -> ConfigT:
    """Read a config in `bundled` by name, or any other by path."""
    try:
        return from_table(kind, _read_table(source, epath.Path(Path.cwd()), bundled))
    except (dacite.DaciteError, tomllib.TOMLDecodeError, TypeError) as error:
        raise ValueError(f"The config {source} is not valid: {error}.") from error


def to_toml(config: Any) -> str:
    return tomli_w.dumps(asdict(config))
