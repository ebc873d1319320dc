"""A result as plain text."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

_EXPERTS = {
    "bridge": "Bayesian bridge",
    "regression": "Regression on the proxies",
    "mirrored_bridge": "Bayesian bridge, roles swapped",
    "two_stage": "Proximal 2SLS",
    "doubly_robust": "Doubly robust bridges",
    "network": "ProximalFM network",
    "linear": "Linear regression",
    "interaction": "Regression with interactions",
    "spline": "Regression with curves",
    "aipw": "Cross-fitted AIPW",
    "complete_rows": "The same, on rows that lack nothing",
    "piecewise": "One step or hinge in the exposure",
    "design": "Difference in means",
    "null": "Zero",
}
_HEADLINES = {
    "ate": "Average treatment effect",
    "att": "Effect on the treated",
    "spillover": "Average spillover",
    "association": "Adjusted difference, with no causal claim",
}


def _printable(text: str) -> str:
    """Column names are the user's text, and must not act as terminal control codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _wrapped(text: str, first: str) -> str:
    return textwrap.fill(
        _printable(text), 100, initial_indent=first, subsequent_indent=" " * len(first)
    )


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = [_wrapped(item, "  - ") for item in items]
    return ["", title, *lines] if lines else []


def _table(title: str, rows: dict[str, tuple[float, str]]) -> list[str]:
    width = max((len(_printable(name)) for name in rows), default=0)
    lines = [
        f"  {_printable(name):{width}} {value:#10.3g}   {rest}"
        for name, (value, rest) in rows.items()
    ]
    return ["", title, *lines] if lines else []


def _bounds(effect: dict[str, Any]) -> str:
    if effect["lower"] is None:
        return "unbounded"
    return f"{effect['lower']:#.3g} to {effect['upper']:#.3g}"


def _headline(name: str, effect: dict[str, Any]) -> str:
    interval = (
        f"95% {effect['kind']} interval {_bounds(effect)}"
        if effect["kind"]
        else "this method gives no interval"
    )
    return f"{name}: {effect['estimate']:#.3g} ({interval})"


def _regime(found: dict[str, Any]) -> str:
    if not found["changes"]:
        return "No change of regime was found. A weak one could have been missed."
    edge, slopes = found["threshold"], ", ".join(found["slopes"])
    where = f"is {edge!r}" if isinstance(edge, str) else f"passes {edge:.6g}"
    what = f"slopes on {slopes} change" if slopes else f"{found['kind']} changes"
    return _wrapped(f"The outcome's {what} where {found['variable']} {where}.", "")


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _checks(found: dict[str, Any], condition: str) -> Iterator[str]:
    if "lopsided_share" in found:
        lopsided = found["lopsided_share"]
        yield f"Overlap: the covariates all but decide the {condition} for {lopsided:.1%} of rows."
    if "evidence" in found:
        yield (
            f"Evidence for the best split: {found['evidence']:.1f}, where "
            f"{found['critical_evidence']:.1f} is needed."
        )
    if "association_p" not in found:
        return
    correlations = ", ".join(f"{value:.2f}" for value in found["canonical_correlations"][:8])
    yield (
        f"Association between the two sets of proxies: {_p(found['association_p'])}; canonical "
        f"correlations {correlations}, of which {found['proxy_rank']} clear of zero; "
        f"Cragg-Donald F of those = {found['strength']:.1f}."
    )
    for name, test in {
        "over_identification_p": "Test that the treatment proxies agree (over-identification)",
        "constant_effect_p": "Test that the effect is the same at all modifiers",
    }.items():
        if found.get(name) is not None:
            yield f"{test}: {_p(found[name])}."


def summarise(result: dict[str, Any]) -> str:
    facts = {
        role.replace("_", " "): ", ".join(names) or "none"
        for role, names in result["columns"].items()
    }
    if contrast := result["diagnostics"].get("contrast"):
        facts["exposure"] = "from {:g} to {:g}".format(*contrast)
    if result["n_rows"]:
        treated = (
            "" if result["n_treated"] is None else f", of which {result['n_treated']:,} treated"
        )
        facts |= {"rows": f"{result['n_rows']:,}{treated}", "method": result["method"]}
    condition = "exposure" if result["query"] == "spillover" else "treatment"
    quantity = "average effect" if result["claim"] == "interventional" else "adjusted difference"
    if result["reason"]:
        head = [
            f"No answer: {result['status']}",
            _wrapped(result["reason"], ""),
            _wrapped(result["remedy"], ""),
        ]
    elif result["regime"]:
        head = [_regime(result["regime"])]
    elif any(result[key] for key in _HEADLINES):
        head = [_headline(name, result[key]) for key, name in _HEADLINES.items() if result[key]]
    else:
        head = ["The table can be analysed. Nothing was estimated."]
    experts = {
        _EXPERTS[name]: (opinion["estimate"], f"{opinion['weight']:4.0%}")
        for name, opinion in result["experts"].items()
    }
    sensitivity = {
        name: (effect["estimate"], _bounds(effect))
        for name, effect in result["sensitivity"].items()
    }
    erasing = result["diagnostics"].get("erasing_effects", {})
    return "\n".join(
        [
            *head,
            "",
            *(_wrapped(text, f"{name.capitalize():19}") for name, text in facts.items()),
            *_section("Cautions", result["cautions"]),
            *_section("Checks", _checks(result["diagnostics"], condition)),
            *_table(f"Each expert's {quantity}, and its weight", experts),
            *_table("Sensitivity: linear fits, with 95% intervals", sensitivity),
            *_table(
                "A direct effect on the outcome that would erase the finding",
                {
                    name: (size, "per SD of this proxy")
                    for name, size in erasing.items()
                    if size is not None
                },
            ),
            *_section("Method", result["reductions"]),
            *_section("Done to the data", result["notes"]),
            *_section("Assumptions (declared, not tested)", result["assumptions"]),
        ]
    )
