"""One safetensors file holds a network's parameters, its sizes and how it was trained."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import dacite

from proximal_jax.network.config import NetworkConfig
from proximal_jax.weights.tensors import blaming, read_tensors, write_tensors

SHIPPED = Path(__file__).with_name("proximalfm.safetensors")
MANIFEST = Path(__file__).with_name("manifest.json")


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
    parameters: dict[str, Any]
    card: Card
    sha256: str


def save_weights(path: Path, parameters: dict[str, Any], card: Card) -> str:
    """Write a weights file, and return its SHA-256."""
    return write_tensors(path, parameters, asdict(card))


def _check_fit(tensors: dict[str, Any], config: NetworkConfig) -> None:
    # Flax is slow to import, and the shipped weights are known to fit.
    from proximal_jax.layers.parameters import check_parameters
    from proximal_jax.network.model import abstract_network

    check_parameters(tensors, abstract_network(config))


def load_weights(path: str | Path | None = None) -> Weights:
    """Read and verify a weights file: by default, the shipped one. Or raise `WeightsError`."""
    file = SHIPPED if path is None else Path(path)
    with blaming(file, dacite.DaciteError):
        expected = json.loads(MANIFEST.read_text())["sha256"] if path is None else None
        tensors, fields, sha256 = read_tensors(file, expected)
        card = dacite.from_dict(Card, fields, dacite.Config(cast=[tuple], strict=True))
        if path is not None:
            _check_fit(tensors, card.network)
    return Weights(tensors, card, sha256)
