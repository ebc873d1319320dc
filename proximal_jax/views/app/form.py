"""The sidebar: a table, a question and declarations, which together make a query file."""

from dataclasses import replace
from typing import Any, NamedTuple

import streamlit as st

from proximal_jax.study.files import SUFFIXES
from proximal_jax.views.app import declarations, show
from proximal_jax.views.app.roles import Roles
from proximal_jax.views.app.sources import File, Source, bundled_cases

_CLASSES = {
    "proximal": "Proximal: an effect, with a hidden confounder",
    "static": "Static: an effect, with nothing hidden",
    "spillover": "Spillover: the effect of neighbours' treatment",
    "regime": "Regime: a threshold in the mechanism",
}
_EXPOSURES = {
    "fraction": "The fraction of neighbours treated",
    "count": "The number of neighbours treated",
    "any": "Whether any neighbour is treated",
}


class Form(NamedTuple):
    source: Source | None = None
    missing: tuple[str, ...] = ()
    """The labels of what is still to be filled in."""
    is_submitted: bool = False


def cases() -> list[Source]:
    if "cases" not in st.session_state:
        st.session_state["cases"] = bundled_cases()
    return st.session_state["cases"]


def _upload(label: str, key: str, about: str) -> File | None:
    """The same `File` comes back while the upload stays, and so remembers what it has read."""
    upload = st.file_uploader(label, [*SUFFIXES], key=key, help=about)
    kept: File | None = st.session_state.get(f"{key}/file")
    if upload is None or kept is None or kept.key != upload.file_id:
        kept = File(upload.name, upload.getvalue(), upload.file_id) if upload else None
        st.session_state[f"{key}/file"] = kept
    return kept


def _source() -> Source | None:
    origins = ["A simulated case", "My own file"]
    origin = st.radio("Table", origins, horizontal=True, key="origin", label_visibility="collapsed")
    if origin == origins[0]:
        titled = {case.title: case for case in cases()}
        return titled[st.selectbox("Case", [*titled], key="case")]
    table = _upload(
        "Table", "table", "One row for each unit, under a header that names the columns."
    )
    return Source(table.name, table) if table else None


def _network(source: Source, roles: Roles) -> File | None:
    roles.one("unit", "Unit", "The column that identifies each unit, as the edges do.")
    edges = source.edges or _upload("Edges", "edges", "One row for each pair of linked units.")
    if edges is None:
        roles.missing.append("Edges")
        return None
    if len(edges.names) < 2:
        raise ValueError(f"{edges.name} needs two columns, one for each end of an edge.")
    left, right = st.columns(2)
    first = left.selectbox("Edges from", edges.names, key=f"{edges.key}/from")
    others = [name for name in edges.names if name != first]
    ends = [first, right.selectbox("Edges to", others, key=f"{edges.key}/to")]
    roles.query |= {"edges": edges.name} | (
        {} if ends == ["source", "target"] else {"edge_columns": ends}
    )
    if st.checkbox("Edges act in that direction only", key=roles.key("directed")):
        roles.query["directed"] = True
    exposure = st.selectbox(
        "Exposure", [*_EXPOSURES], format_func=_EXPOSURES.__getitem__, key=roles.key("exposure")
    )
    if exposure != "fraction":
        roles.query["exposure"] = exposure
    usual: Any = (0.25, 0.75) if exposure == "fraction" else (0, 1)
    roles.query["contrast"] = [
        side.number_input(label, value=value, key=roles.key(f"{exposure}/{label}"))
        for side, label, value in zip(
            st.columns(2), ("Exposure from", "Exposure to"), usual, strict=True
        )
    ]
    return edges


def _question(source: Source) -> tuple[Source, list[str]]:
    roles, edges = Roles(source), None
    kind = roles.query["class"] = st.selectbox(
        "Question",
        [*_CLASSES],
        [*_CLASSES].index(source.query.get("class", "proximal")),
        format_func=_CLASSES.__getitem__,
        key=roles.key("class"),
        label_visibility="collapsed",
    )
    if kind != "regime":
        roles.treatment()
    roles.one("outcome", "Outcome", "A number, a count or yes/no.")
    if kind == "proximal":
        roles.proxies()
    if kind == "spillover":
        edges = _network(source, roles)
    roles.covariates(kind)
    if kind != "regime":
        st.subheader("3. What you declare")
        roles.query |= declarations.ask(kind, source.query.get("assumptions", {}), roles.key)
    return replace(source, query=roles.query, edges=edges), roles.missing


def ask() -> Form:
    st.title("proximal-jax")
    st.subheader("1. Table")
    if (source := _source()) is None:
        return Form()
    st.subheader("2. Question")
    try:
        source, missing = _question(source)
    except ValueError as error:
        show.problem(error)
        return Form()
    is_submitted = st.button(
        "Analyze", type="primary", width="stretch", disabled=bool(missing), key="analyze"
    )
    return Form(source, (*missing,), is_submitted)
