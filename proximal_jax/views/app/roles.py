"""The boxes that give columns their roles."""

from typing import Any

import streamlit as st

from proximal_jax.study import values
from proximal_jax.views.app import show
from proximal_jax.views.app.sources import Source


class Roles:
    """Each box offers the columns that those above it have not taken."""

    def __init__(self, source: Source) -> None:
        self.table, self.start = source.table, source.query
        self.free = [*source.table.names]
        self.query: dict[str, Any] = {}
        self.missing: list[str] = []

    def key(self, name: str) -> str:
        """Another table starts with fresh boxes."""
        return f"{self.table.key}/{name}"

    def _take(self, role: str, chosen: Any, needed_as: str | None) -> None:
        if chosen:
            self.query[role] = chosen
            taken = chosen if isinstance(chosen, list) else [chosen]
            self.free = [name for name in self.free if name not in taken]
        elif needed_as:
            self.missing.append(needed_as)

    def one(
        self, role: str, label: str, about: str, among: Any = None, *, is_needed: bool = True
    ) -> None:
        options, start = self.free if among is None else among, self.start.get(role, "")
        index = options.index(start) if start in options else None
        chosen = st.selectbox(
            label, options, index, key=self.key(role), help=about, placeholder="Choose a column"
        )
        self._take(role, chosen, label if is_needed else None)

    def many(
        self, role: str, label: str, about: str, among: Any = None, *, is_needed: bool = True
    ) -> None:
        options = self.free if among is None else among
        start = [name for name in self.start.get(role, ()) if name in options]
        hint = "Choose columns" if among is None else "All covariates"
        chosen = st.multiselect(
            label, options, start, key=self.key(role), help=about, placeholder=hint
        )
        self._take(role, chosen, label if is_needed else None)

    def treatment(self) -> None:
        self.one("treatment", "Treatment", "The column that holds the two arms.")
        if "treatment" not in self.query:
            return
        column = self.table.column(self.query["treatment"]).dropna()
        try:
            values.treatment_arms(column, None)
        except ValueError as error:
            spellings = {
                values.label_of(x): values.label_of(x, literal=True) for x in column.unique()
            }
            arms = sorted(spelling for label, spelling in spellings.items() if label)
            if len(arms) == 2:
                self.one("treated", "Treated arm", "Its effect is against the other arm.", arms)
            else:
                show.problem(error)

    def proxies(self) -> None:
        self.many(
            "treatment_proxies",
            "Treatment proxies",
            "They reflect the hidden confounder. They may affect the treatment, but not the "
            "outcome directly.",
        )
        self.many(
            "outcome_proxies",
            "Outcome proxies",
            "They reflect the hidden confounder. They may affect the outcome, but are not linked "
            "to the treatment or its proxies in any other way.",
        )

    def covariates(self, kind: str) -> None:
        """And the optional roles, which mostly choose among them."""
        before = self.free
        self.many(
            "covariates",
            "Covariates",
            "They may be text, and have missing values. Leave out what the treatment affects.",
            is_needed=kind == "regime",
        )
        chosen, unused = self.query.get("covariates", []), self.free
        with st.expander("More roles", expanded="clusters" in self.start):
            if kind == "regime":
                about = "The covariates that may divide the regimes."
                self.many("candidates", "Candidates", about, chosen, is_needed=False)
                return
            if kind == "proximal":
                about = "The covariates that the effect is a function of."
                self.many("modifiers", "Modifiers", about, chosen, is_needed=False)
            about = "A label that dependent rows share, such as a hospital or a household."
            self.one("clusters", "Clusters", about, before, is_needed=False)
            if kind != "spillover":
                self.one(
                    "weights", "Weights", "Positive sampling weights.", unused, is_needed=False
                )
