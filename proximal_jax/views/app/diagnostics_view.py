"""Model Diagnostics: who had a say in an answer, and what the gates measured."""

from typing import Any

import streamlit as st

from proximal_jax.views.app import runs, show
from proximal_jax.views.description import Section, correction, is_blended, number
from proximal_jax.views.markup import parts


def _router(result: dict[str, Any], final: float) -> None:
    router = result["diagnostics"]["router"]
    figures = {
        "Compiled": (number(router["compiled"]), "The weighted blend of the experts."),
        "Correction": (correction(result) or "None", "The network's residual, after its gate."),
        "Final": (number(final), "Their sum."),
        "Gate": (f"{router['gate']:.0%}", "How much of the residual was let through."),
    }
    for place, (name, (value, about)) in zip(st.columns(4), figures.items(), strict=True):
        place.metric(name, value, help=about, border=True)


def _mechanisms(scores: dict[str, float]) -> None:
    ranked = sorted(scores, key=lambda name: -scores[name])
    rows = [(name.replace("_", " "), f"{scores[name]:.0%}") for name in ranked]
    title = "The router's reading of the mechanism"
    show.html(parts.section(Section(title, rows=rows, header=("", "Score"))))
    st.caption(
        "Exploratory: which kinds of simulated table yours resembles. It is no test, and no "
        "evidence of how your data arose."
    )


def _posterior(run: runs.Run) -> None:
    from proximal_jax import ProximalFM
    from proximal_jax.views import findings, gallery

    if not st.button("Ask the network alone for its posterior", key="posterior"):
        return
    roles = {k: v for k, v in run.source.query.items() if k != "class"}
    with st.spinner("Running the network", show_time=True):
        alone = findings.fit(ProximalFM(), run.findings.table, roles)
        if alone.model is None:
            show.problem(ValueError(alone.result.reason))
        else:
            show.html(parts.figure(gallery.posterior(alone.model, alone.table)))


@st.fragment
def draw() -> None:
    if not (found := {run.full_label: run for run in reversed(runs.history())}):
        st.write("Analyze a table, and this view shows what each expert said and why.")
        return
    from proximal_jax.views.report import learned_checksums

    # A new analysis gets a new box, which opens on it.
    run = found[st.selectbox("Analysis", [*found], key=f"diagnosed/{next(iter(found))}")]
    said, result = run.said, run.findings.result
    show.html(parts.question(said.question))
    if said.statements:
        show.html(parts.answer(said))
    router = result.diagnostics.get("router", {})
    if is_blended(router) and result.effect:
        _router(result.to_dict(), result.effect.estimate)
    if run.gallery.forest:
        show.html(parts.figure(run.gallery.forest))
    left, right = st.columns(2, gap="large")
    with left:
        show.html(parts.sections(said, ["experts", "method", "erasing"]))
    with right:
        show.html(parts.sections(said, ["sensitivity"]))
        if router.get("mechanisms"):
            _mechanisms(router["mechanisms"])
    show.html(parts.sections(said, ["checks"]), parts.pictures(run.gallery.support))
    if run.gallery.modifiers and not {"clusters", "weights"} & run.source.query.keys():
        _posterior(run)
    with st.expander("SHA-256 checksums"):
        show.html(parts.facts(run.checksums | learned_checksums(result)))
