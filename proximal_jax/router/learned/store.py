"""The router's weights: reading them, and running them without waiting for Flax."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import dacite
import jax

from proximal_jax.compilation import kept_program
from proximal_jax.router.learned.brief import Brief
from proximal_jax.router.learned.config import RouterConfig
from proximal_jax.router.learned.standards import read_standards
from proximal_jax.router.learned.verdict import Verdict
from proximal_jax.weights.tensors import blaming, read_tensors, write_tensors

SHIPPED = Path(__file__).parents[2] / "weights" / "router.safetensors"


@cache
def _program(config: RouterConfig) -> Callable[..., Verdict]:
    def build() -> Callable[..., Verdict]:
        from proximal_jax.router.learned.model import judge

        return partial(judge, config)

    return kept_program(f"router {config}", build, quick=True)


@dataclass(frozen=True)
class Router:
    config: RouterConfig
    parameters: dict[str, Any]
    sha256: str

    def __call__(self, briefs: Brief) -> Verdict:
        """Of a batch, in NumPy arrays."""
        return jax.device_get(_program(self.config)(self.parameters, briefs))


def save_router(
    path: Path, parameters: dict[str, Any], config: RouterConfig, training: dict[str, Any]
) -> str:
    return write_tensors(path, parameters, {"router": asdict(config), "training": training})


def load_router(path: Path, sha256: str | None = None) -> Router:
    parameters, card, found = read_tensors(path, sha256)
    with blaming(path, dacite.DaciteError):
        if "router" not in card:
            raise ValueError("they are not a router's")
        return Router(dacite.from_dict(RouterConfig, card["router"]), parameters, found)


def shipped_router() -> Router:
    return load_router(SHIPPED, read_standards().weights_sha256)
