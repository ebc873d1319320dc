"""Treatment effects under hidden confounding, from proxies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from proximal_jax.analysis.proximal_cate import ProximalCATE
    from proximal_jax.analysis.proximal_fm import ProximalFM
    from proximal_jax.analysis.query_file import read_query
    from proximal_jax.analysis.questions import analyze
    from proximal_jax.analysis.result import Refusal
    from proximal_jax.contract.proximal import ProximalAssumptions, ProximalQuery
    from proximal_jax.contract.queries import Assumptions, RegimeQuery, SpilloverQuery, StaticQuery
    from proximal_jax.study.files import read_table

__all__ = [
    "Assumptions",
    "ProximalAssumptions",
    "ProximalCATE",
    "ProximalFM",
    "ProximalQuery",
    "Refusal",
    "RegimeQuery",
    "SpilloverQuery",
    "StaticQuery",
    "analyze",
    "read_query",
    "read_table",
]
_HOMES = {
    "Assumptions": "contract.queries",
    "ProximalAssumptions": "contract.proximal",
    "ProximalCATE": "analysis.proximal_cate",
    "ProximalFM": "analysis.proximal_fm",
    "ProximalQuery": "contract.proximal",
    "Refusal": "analysis.result",
    "RegimeQuery": "contract.queries",
    "SpilloverQuery": "contract.queries",
    "StaticQuery": "contract.queries",
    "analyze": "analysis.questions",
    "read_query": "analysis.query_file",
    "read_table": "study.files",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line can show its help without loading JAX."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
