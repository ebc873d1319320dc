"""A fitted model as one safetensors file: its arrays, and a JSON tree of everything else."""

import json
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from proximal_jax.analysis.averages import Average
from proximal_jax.analysis.curve import Curve, Extent
from proximal_jax.analysis.heterogeneity import Covariate, Scores
from proximal_jax.analysis.pipeline import Answer
from proximal_jax.analysis.result import AverageEffect, Opinion, Result
from proximal_jax.contract.status import Status
from proximal_jax.experts.basis import Basis, Curves, Factor, Interaction, Step
from proximal_jax.experts.proximal.robust import RobustSet
from proximal_jax.files import checksum, write_atomically
from proximal_jax.study.coding import Coding, Feature, NumericColumn, TextColumn
from proximal_jax.study.sampling import Sampling
from proximal_jax.study.study import QueryReader

FORMAT_VERSION = 2
"""Format 1 lacks the result's fields for other classes of query, and opens with their defaults."""
_KEY = "proximal_jax_model"
# A file names these and their fields, so renaming one needs a migration.
_RECORDS = {
    kind.__name__: kind
    for kinds in (
        (Answer, Average, Curve, Extent, Covariate, Scores, AverageEffect, Opinion, Result),
        (Basis, Curves, Step, RobustSet, Coding, Feature, NumericColumn, TextColumn),
        (Factor, Interaction, Sampling, QueryReader),
    )
    for kind in kinds
}


def _encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Lists and scalars stay as they are. Anything else becomes an object with one tag."""
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = np.ascontiguousarray(value)
        return {"array": name}
    if isinstance(value, Status):
        return {"status": value.value}
    if (kind := type(value).__name__) in _RECORDS:
        fields = vars(value) if is_dataclass(value) else value._asdict()
        return {kind: _encode([*fields.items()], arrays)}
    if isinstance(value, dict):
        return {"dict": _encode([*value.items()], arrays)}
    if isinstance(value, tuple):
        return {"tuple": _encode([*value], arrays)}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, str | int | float | np.number | np.bool_ | None):
        return value.item() if isinstance(value, np.generic) else value
    raise ValueError(f"Cannot save {value!r}. Use text or numbers as column names.")


def _decode(tagged: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    [(tag, content)] = tagged.items()
    if tag in _RECORDS:
        return _RECORDS[tag](**dict(content))
    if tag == "array":
        return arrays[content]
    return {"status": Status, "dict": dict, "tuple": tuple}[tag](content)


def write_model(path: Path, state: dict[str, Any], *, holds_rows: bool) -> None:
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(_encode(state, arrays))
    header = {"format": FORMAT_VERSION, "holds_rows": holds_rows, "tree": tree}
    header["digest"] = checksum(arrays, tree)
    write_atomically(path, safetensors.numpy.save(arrays, {_KEY: json.dumps(header)}))


def read_model(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if _KEY not in (file.metadata() or {}):
                raise ValueError("it was not written by `ProximalCATE.save`")
            header, arrays = json.loads(file.metadata()[_KEY]), safetensors.numpy.load_file(path)
        if header["format"] > FORMAT_VERSION:
            raise ValueError(f"its format, {header['format']}, needs a later release")
        if checksum(arrays, header["tree"]) != header["digest"]:
            raise ValueError("its contents do not match their checksum")
        return json.loads(header["tree"], object_hook=lambda tagged: _decode(tagged, arrays))
    except (KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise ValueError(f"Cannot load a model from {path}: {error}.") from error
