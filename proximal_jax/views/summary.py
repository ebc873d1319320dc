"""A result as plain text."""

import textwrap
from collections.abc import Iterable
from typing import Any


def _wrapped(text: str, first: str) -> str:
    # Column names are the user's text, and must not act as terminal control codes.
    printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return textwrap.fill(printable, 100, initial_indent=first, subsequent_indent=" " * len(first))


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = [_wrapped(item, "  - ") for item in items]
    return ["", title, *lines] if lines else []


def summarise(result: dict[str, Any]) -> str:
    facts = {
        role.replace("_", " "): ", ".join(names) or "none"
        for role, names in result["columns"].items()
    }
    facts |= {
        "rows": f"{result['n_rows']:,}, of which {result['n_treated']:,} treated",
        "method": result["method"],
    }
    if result["reason"]:
        head = [
            f"No answer: {result['status']}",
            _wrapped(result["reason"], ""),
            _wrapped(result["remedy"], ""),
        ]
    elif ate := result["ate"]:
        has_bounds = ate["lower"] is not None
        interval = (
            f"{ate['kind']} interval {ate['lower']:.4g} to {ate['upper']:.4g}"
            if has_bounds
            else "this method gives no interval"
        )
        head = [f"Average treatment effect: {ate['estimate']:.4g} ({interval})"]
    else:
        head = ["The table can be analysed. Nothing was estimated."]
    return "\n".join(
        [
            *head,
            "",
            *(_wrapped(text, f"{name.capitalize():19}") for name, text in facts.items()),
            *_section("Reductions", result["reductions"]),
            *_section("Done to the data", result["notes"]),
            *_section("Assumptions (declared, not tested)", result["assumptions"]),
        ]
    )
