"""The file format of any network's weights: float32 tensors, and a card that describes them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from safetensors import SafetensorError

from proximal_jax.files import checksum, write_atomically

FORMAT_VERSION = 2
"""Format 1 has no read-out, and opens with that setting's default."""
_KEY = "proximal_jax"


class WeightsError(ValueError):
    """A weights file is absent, damaged or from a later release."""


@contextmanager
def blaming(path: Path, *others: type[Exception]) -> Iterator[None]:
    """Report a failure to read or understand the weights in `path` as a `WeightsError`."""
    faults: tuple[type[Exception], ...] = (OSError, KeyError, ValueError, SafetensorError, *others)
    try:
        yield
    except WeightsError:
        raise
    except faults as error:
        message = f"Cannot use the weights in {path}: {str(error).rstrip('.')}."
        raise WeightsError(message) from error


def write_tensors(path: Path, parameters: Mapping[str, Any], card: dict[str, Any]) -> str:
    """Write a weights file, and return its SHA-256. The card may hold whatever JSON can."""
    tensors = {name: np.ascontiguousarray(value, np.float32) for name, value in parameters.items()}
    text = json.dumps(card)
    header = {"format": FORMAT_VERSION, "card": text, "digest": checksum(tensors, text)}
    # A single metadata entry, since several would be written in a random order.
    content = safetensors.numpy.save(tensors, {_KEY: json.dumps(header)})
    write_atomically(path, content)
    return hashlib.sha256(content).hexdigest()


def read_tensors(
    path: Path, expected_sha256: str | None = None
) -> tuple[dict[str, Any], dict[str, Any], str]:
    """A verified file's NumPy tensors, its card and its SHA-256. Or a `WeightsError`."""
    with blaming(path):
        content = path.read_bytes()
        sha256 = hashlib.sha256(content).hexdigest()
        if expected_sha256 not in (None, sha256):
            raise ValueError("its SHA-256 is not the manifest's. Reinstall the package")
        with safetensors.safe_open(path, "numpy") as file:
            if _KEY not in (file.metadata() or {}):
                raise ValueError("it was not written by `python -m experiments.export`")
            header = json.loads(file.metadata()[_KEY])
        if (version := header["format"]) > FORMAT_VERSION:
            raise ValueError(f"its format, {version}, needs a later release of proximal-jax")
        tensors = safetensors.numpy.load(content)
        if checksum(tensors, header["card"]) != header["digest"]:
            raise ValueError("its contents do not match their checksum")
        return tensors, json.loads(header["card"]), sha256
