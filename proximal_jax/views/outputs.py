"""Where a command may write."""

from collections.abc import Iterable, Mapping
from pathlib import Path


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """Called before any work, so that a slip costs neither a file nor a wait."""
    existing, seen = [path for path in inputs if path.exists()], dict[Path, str]()
    for name, path in outputs.items():
        if path is None:
            continue
        if path.exists() and any(map(path.samefile, existing)):
            raise ValueError(f"{name} {path} would overwrite an input. Choose another name.")
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise ValueError(f"{name} {path} must name a file in a folder that exists.")
        if (other := seen.setdefault(path.resolve(), name)) != name:
            raise ValueError(f"{other} and {name} both name {path}. Give each a file of its own.")
