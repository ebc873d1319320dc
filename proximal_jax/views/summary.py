"""A result as plain text."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from proximal_jax.views.description import Section, describe, printable

WIDTH = 100


def _table(section: Section) -> Iterator[str]:
    rows = [[*map(printable, row)] for row in (section.header, *section.rows)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *figures in rows:
        yield "   ".join([f"  {name:{first}}", *map(str.rjust, figures, widths)])


def summarise(
    result: dict[str, Any], width: int = WIDTH, stress: Callable[[str], str] = str
) -> str:
    """`stress` marks the answer and the headings, where the medium can."""

    def wrapped(text: str, first: str = "") -> str:
        return textwrap.fill(
            printable(text), width, initial_indent=first, subsequent_indent=" " * len(first)
        )

    said = describe(result)
    lines = [stress(f"No answer: {said.refusal}")] if said.refusal else []
    lines += [stress(f"{x.name}: {x.value}") + f" ({x.interval})" for x in said.headlines]
    lines += [*map(wrapped, said.statements), ""]
    lines += [wrapped(text, f"{name:19}") for name, text in said.facts.items()]
    for section in said.sections.values():
        body = _table(section) if section.rows else (wrapped(x, "  - ") for x in section.items)
        lines += ["", stress(section.title), *body]
    return "\n".join(lines).rstrip()
