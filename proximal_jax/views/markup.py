"""HTML, from templates that escape every value."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from proximal_jax.views.description import describe, printable


def _shown(value: Any) -> Any:
    return value if isinstance(value, Markup) else printable(str(value))


templates = Environment(
    loader=PackageLoader("proximal_jax.views"),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
parts: Any = templates.get_template("parts.html").module
"""The template's macros, as functions."""


def card(result: dict[str, Any]) -> str:
    """A fragment that carries its own style, for a notebook."""
    return str(parts.card(describe(result)))
