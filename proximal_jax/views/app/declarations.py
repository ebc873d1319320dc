"""What the analyst declares. The gates enforce it, and nothing can verify it."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from proximal_jax.contract.proximal import ASSUMPTIONS, ProximalAssumptions

_DESIGNS: dict[str, dict[str, bool]] = {
    "The treatment was randomised": {"randomised": True},
    "The covariates hold every confounder": {"hidden_confounding": False},
    "A confounder is unmeasured": {"hidden_confounding": True},
}
_ASSOCIATION = "I want an association, with no causal claim"
# Each statement, and what withholding it declares.
_POSITIVITY = {"Every kind of unit could have had either condition.": ("positivity", False)}
_STATEMENTS = {
    "proximal": {
        text: (name, False)
        for text, name in zip(ASSUMPTIONS, vars(ProximalAssumptions()), strict=True)
    },
    "static": {"No unit's treatment affects another's outcome.": ("interference", True)}
    | _POSITIVITY,
    "spillover": {
        "Units act on one another only through this exposure.": ("exposure_mapping", False)
    }
    | _POSITIVITY,
}


def ask(kind: str, start: dict[str, bool], key: Callable[[str], str]) -> dict[str, Any]:
    """The settings of a query file that say so."""
    st.caption("The data cannot confirm these. Untick any that you would not defend.")
    declared: dict[str, bool] = {}
    if kind != "proximal":
        designs = [*_DESIGNS.values()]
        design = st.radio(
            "Confounding",
            [*_DESIGNS, _ASSOCIATION],
            designs.index(start) if start in designs else None,
            key=key("design"),
        )
        if design == _ASSOCIATION:
            return {"claim": "associational"}
        declared |= _DESIGNS.get(design or "", {})
    for text, (name, denial) in _STATEMENTS[kind].items():
        if not st.checkbox(text, value=True, key=key(f"{kind}/{name}")):
            declared[name] = denial
    return {"assumptions": declared} if declared else {}
