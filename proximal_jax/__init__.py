"""Treatment effects under hidden confounding, from proxies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from proximal_jax.analysis.proximal_fm import ProximalFM
    from proximal_jax.analysis.result import Refusal

__all__ = ["ProximalFM", "Refusal"]
_HOMES = {"ProximalFM": "analysis.proximal_fm", "Refusal": "analysis.result"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line can show its help without loading JAX."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
