"""What is said about a result. The summary, notebook, report and app only lay it out."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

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
    "piecewise": "A hinge in the exposure",
    "threshold": "One step in the exposure",
    "design": "Difference in means",
    "null": "Zero",
}
EFFECTS = {
    "ate": "Average treatment effect",
    "att": "Effect on the treated",
    "spillover": "Average spillover",
    "association": "Adjusted difference, with no causal claim",
}


class Headline(NamedTuple):
    name: str
    value: str
    interval: str


class Section(NamedTuple):
    """Sentences, or else a table whose rows are a name and then figures."""

    title: str
    items: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    header: Sequence[str] = ()


class Description(NamedTuple):
    question: str
    refusal: str | None
    """The status, where it is not an answer."""
    headlines: list[Headline]
    statements: list[str]
    """What is said in place of a number: a reason and a remedy, or where a regime changes."""
    facts: dict[str, str]
    sections: dict[str, Section]
    """Those that have something to say, in reading order."""


def printable(text: str) -> str:
    """Column names are the user's text, and must not act as control codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def number(value: float) -> str:
    """Three significant figures, and no exponent for sums of money and the like."""
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 else f"{value:#.3g}"


def expert_name(key: str) -> str:
    return _EXPERTS.get(key, key.replace("_", " ").capitalize())


def condition(result: dict[str, Any]) -> str:
    return "exposure" if result["query"] == "spillover" else "treatment"


def _quantity(result: dict[str, Any]) -> str:
    return "average effect" if result["claim"] == "interventional" else "adjusted difference"


def is_blended(router: dict[str, Any]) -> bool:
    """Whether the answer is the router's blend. It can see a table and still step aside."""
    return "compiled" in router and not router["is_mismatched"]


def correction(result: dict[str, Any]) -> str | None:
    """The router's, unless it is under a hundredth of the interval's width."""
    size = result["diagnostics"]["router"]["correction"]
    effect = next(result[key] for key in EFFECTS if result[key])
    width = 0 if None in (effect["lower"], effect["upper"]) else effect["upper"] - effect["lower"]
    return number(size) if size and abs(size) >= width / 100 else None


def column(result: dict[str, Any], role: str) -> str:
    """A refusal can come before any column is read."""
    return ", ".join(result["columns"].get(role, ())) or f"the {role}"


def _question(result: dict[str, Any]) -> str:
    treatment, outcome = column(result, "treatment"), column(result, "outcome")
    if result["query"] == "regime":
        return f"Does the mechanism behind {outcome} change at a threshold?"
    if result["query"] not in ("proximal", "static", "spillover"):
        return f"A question of the class {result['query']!r}"
    if result["query"] == "spillover":
        treatment = f"treated neighbours ({treatment})"
    if result["claim"] == "associational":
        return f"How does {outcome} differ with {treatment}?"
    hidden = ", given a hidden confounder" * (result["query"] == "proximal")
    return f"What is the effect of {treatment} on {outcome}{hidden}?"


def _bounds(effect: dict[str, Any]) -> str:
    if effect["lower"] is None or effect["upper"] is None:
        return "unbounded"
    return f"{number(effect['lower'])} to {number(effect['upper'])}"


def _headline(name: str, effect: dict[str, Any]) -> Headline:
    interval = (
        f"95% {effect['kind']} interval {_bounds(effect)}"
        if effect["kind"]
        else "this method gives no interval"
    )
    return Headline(name, number(effect["estimate"]), interval)


def _regime(found: dict[str, Any]) -> str:
    if not found["changes"]:
        return "No change of regime was found. A weak one could have been missed."
    edge, slopes = found["threshold"], ", ".join(found["slopes"])
    shown = edge if isinstance(edge, str) else f"{edge:.6g}"
    where = f"is {edge!r}" if found["is_level"] else f"passes {shown}"
    what = f"slopes on {slopes} change" if slopes else f"{found['kind']} changes"
    return f"The outcome's {what} where {found['variable']} {where}."


def _statements(result: dict[str, Any]) -> list[str]:
    if result["reason"]:
        return [result["reason"], result["remedy"]]
    if result["regime"]:
        return [_regime(result["regime"])]
    is_estimated = any(result[key] for key in EFFECTS)
    return [] if is_estimated else ["The table can be analysed. Nothing was estimated."]


def _facts(result: dict[str, Any]) -> dict[str, str]:
    facts = {
        role.replace("_", " ").capitalize(): ", ".join(names) or "none"
        for role, names in result["columns"].items()
    }
    if contrast := result["diagnostics"].get("contrast"):
        facts["Exposure"] = "from {:g} to {:g}".format(*contrast)
    if result["n_rows"]:
        treated = (
            "" if result["n_treated"] is None else f", of which {result['n_treated']:,} treated"
        )
        facts |= {"Rows": f"{result['n_rows']:,}{treated}", "Method": result["method"]}
    return facts


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _proxy_checks(found: dict[str, Any]) -> Iterator[str]:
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


def _router_checks(result: dict[str, Any]) -> Iterator[str]:
    router = result["diagnostics"]["router"]
    test = f"Test that the table is like those the router learned from: {_p(router['mismatch_p'])}."
    yield test + " It is not, so the router had no say." * router["is_mismatched"]
    if is_blended(router):
        blend = f"The router's blend of the experts is {number(router['compiled'])}"
        if size := correction(result):
            gate = f"through a gate {router['gate']:.0%} open"
            yield f"{blend}, and its neural correction {size}, {gate}."
        else:
            yield f"{blend}, with no correction."


def _checks(result: dict[str, Any]) -> Iterator[str]:
    found = result["diagnostics"]
    if "lopsided_share" in found:
        yield (
            f"Overlap: the covariates all but decide the {condition(result)} for "
            f"{found['lopsided_share']:.1%} of rows."
        )
    if found.get("evidence") is not None:
        yield (
            f"Evidence for the best split: {found['evidence']:.1f}, where "
            f"{found['critical_evidence']:.1f} is needed."
        )
    if "association_p" in found:
        yield from _proxy_checks(found)
    if "router" in found:
        yield from _router_checks(result)


def _experts(result: dict[str, Any]) -> Section:
    has_errors = any(x["standard_error"] is not None for x in result["experts"].values())
    rows = []
    for name, opinion in result["experts"].items():
        error = "" if opinion["standard_error"] is None else number(opinion["standard_error"])
        figures = [number(opinion["estimate"]), *[error] * has_errors, f"{opinion['weight']:.0%}"]
        rows.append([expert_name(name), *figures])
    return Section(
        f"Each expert's {_quantity(result)}, and its weight",
        rows=rows,
        header=["", "Estimate", *["Standard error"] * has_errors, "Weight"],
    )


def _sections(result: dict[str, Any]) -> dict[str, Section]:
    erasing = result["diagnostics"].get("erasing_effects", {})
    return {
        "cautions": Section("Cautions", result["cautions"]),
        "checks": Section("Checks", [*_checks(result)]),
        "experts": _experts(result),
        "sensitivity": Section(
            "Sensitivity: linear fits",
            rows=[(k, number(x["estimate"]), _bounds(x)) for k, x in result["sensitivity"].items()],
            header=("", "Estimate", "95% interval"),
        ),
        "erasing": Section(
            "A direct effect on the outcome that would erase the finding",
            rows=[(name, number(size)) for name, size in erasing.items() if size is not None],
            header=("", "Per SD of the proxy"),
        ),
        "method": Section("Method", result["reductions"]),
        "notes": Section("Done to the data", result["notes"]),
        "assumptions": Section("Assumptions (declared, not tested)", result["assumptions"]),
    }


def describe(result: dict[str, Any]) -> Description:
    """`result` is what `Result.to_dict` gives."""
    return Description(
        question=_question(result),
        refusal=result["status"] if result["reason"] else None,
        headlines=[_headline(name, result[key]) for key, name in EFFECTS.items() if result[key]],
        statements=_statements(result),
        facts=_facts(result),
        sections={key: x for key, x in _sections(result).items() if x.items or x.rows},
    )
