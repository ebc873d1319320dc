"""One safetensors file holds a network's parameters, its sizes and how it was trained."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import dacite
import numpy as np
import safetensors
import safetensors.numpy

from proximal_jax.files import checksum, write_atomically
from proximal_jax.layers.parameters import Parameters, check_parameters
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.model import abstract_network

FORMAT_VERSION = 2
"""Format 1 has no read-out, and opens with that setting's default."""
SHIPPED = Path(__file__).with_name("proximalfm.safetensors")
MANIFEST = Path(__file__).with_name("manifest.json")


class WeightsError(ValueError):
    """A weights file is absent, damaged or from a later release."""


@dataclass(frozen=True)
class Capacity:
    """The largest tables that a network saw in training."""

    rows: int
    covariates: int
    proxies: int


@dataclass(frozen=True)
class Card:
    """All that a weights file holds besides its tensors."""

    network: NetworkConfig
    capacity: Capacity
    training: dict[str, Any]
    """The run's whole config, its step and episode counts, and its validation scores."""


@dataclass(frozen=True)
class Weights:
    parameters: Parameters
    card: Card
    sha256: str


def save_weights(path: Path, parameters: Parameters, card: Card) -> str:
    """Write a weights file, and return its SHA-256."""
    tensors = {name: np.ascontiguousarray(value, np.float32) for name, value in parameters.items()}
    text = json.dumps(asdict(card))
    header = {"format": FORMAT_VERSION, "card": text, "digest": checksum(tensors, text)}
    # A single metadata entry, since several would be written in a random order.
    content = safetensors.numpy.save(tensors, {"proximal_jax": json.dumps(header)})
    write_atomically(path, content)
    return hashlib.sha256(content).hexdigest()


def _read(path: Path, expected_sha256: str | None) -> Weights:
    content = path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    if expected_sha256 not in (None, sha256):
        raise ValueError("its SHA-256 is not the manifest's. Reinstall the package")
    with safetensors.safe_open(path, "numpy") as file:
        if "proximal_jax" not in (file.metadata() or {}):
            raise ValueError("it was not written by `python -m experiments.export`")
        header = json.loads(file.metadata()["proximal_jax"])
    if header["format"] > FORMAT_VERSION:
        raise ValueError(f"its format, {header['format']}, needs a later release of proximal-jax")
    tensors: dict[str, Any] = safetensors.numpy.load(content)
    if checksum(tensors, header["card"]) != header["digest"]:
        raise ValueError("its contents do not match their checksum")
    strict = dacite.Config(cast=[tuple], strict=True)
    card = dacite.from_dict(Card, json.loads(header["card"]), strict)
    check_parameters(tensors, abstract_network(card.network))
    return Weights(tensors, card, sha256)


def load_weights(path: str | Path | None = None) -> Weights:
    """Read and verify a weights file: by default, the shipped one."""
    try:
        if path is None:
            return _read(SHIPPED, json.loads(MANIFEST.read_text())["sha256"])
        return _read(Path(path), None)
    except (
        OSError,
        KeyError,
        ValueError,
        safetensors.SafetensorError,
        dacite.DaciteError,
    ) as error:
        message = f"Cannot use the weights in {path or SHIPPED}: {str(error).rstrip('.')}."
        raise WeightsError(message) from error
