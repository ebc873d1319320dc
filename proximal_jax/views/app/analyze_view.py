"""Analyze: the answer to the form as it stands, or else a look at its table."""

import json

import pandas as pd
import streamlit as st

from proximal_jax.views.app import runs, show
from proximal_jax.views.app.form import Form
from proximal_jax.views.app.sources import Source
from proximal_jax.views.markup import parts


def _cell(value: object) -> object:
    if pd.isna(value):
        return ""
    return f"{value:.7g}" if isinstance(value, float) else value


def _preview(source: Source) -> None:
    if isinstance(preview := source.table.preview, ValueError):
        show.problem(preview)
        return
    head, n_rows = preview
    size = f"{n_rows:,} rows and {len(source.table.names):,} columns. These are the first."
    show.html(parts.paragraph(size, "quiet"))
    rows = head.astype(object).itertuples(index=False)
    show.table([*head], ([*map(_cell, row)] for row in rows))


def _invitation(form: Form, source: Source) -> bool:
    show.html(parts.question(source.title), source.story and parts.paragraph(source.story))
    _preview(source)
    if form.missing:
        st.info(f"Still to choose, on the left: {', '.join(form.missing).lower()}.")
        return False
    st.caption("Check the roles and the declarations on the left first.")
    return st.button("Analyze", type="primary", key="analyze/beside")


def _downloads(run: runs.Run) -> None:
    """Each file is made when it is asked for."""
    files = {
        "Report": ("report.html", run.report),
        "Each row's effect": ("effects.csv", run.findings.effects_csv),
        "Result": ("result.json", lambda: json.dumps(run.findings.result.to_dict()).encode()),
        "Query": ("query.toml", lambda: runs.query_file(run.source)),
    }
    if run.findings.model is None:
        del files["Each row's effect"]
    with st.container(horizontal=True):
        for label, (name, make) in files.items():
            st.download_button(
                label,
                make,
                name,
                key=name,
                help=name,
                icon=":material/download:",
                on_click="ignore",
            )


@st.fragment
def _curve(run: runs.Run) -> None:
    modifier = st.selectbox("How the effect varies with", run.gallery.modifiers, key="along")
    show.html(parts.figure(run.gallery.curve(modifier)))


def _findings(run: runs.Run) -> None:
    said = run.said
    show.html(parts.question(said.question), parts.answer(said))
    if run.source.story:
        show.html(parts.paragraph(f"This table is simulated. {run.source.story}", "quiet"))
    _downloads(run)
    words, picture = st.columns(2, gap="large")
    with words:
        keys = ["assumptions", "checks", "method", "notes"]
        show.html(parts.facts(said.facts), parts.sections(said, keys))
    with picture:
        if run.gallery.modifiers:
            _curve(run)
        else:
            show.html(*map(parts.figure, run.gallery.support))
    with st.expander("The table"):
        _preview(run.source)


def draw(form: Form) -> None:
    if (source := form.source) is None:
        show.html(parts.question("Bring a table"))
        st.write(
            "Upload a CSV, Excel, Parquet or Stata file on the left, with one row for each unit. "
            "It stays on this computer, and is forgotten soon after you close the page."
        )
        return
    if (run := runs.find(source)) is None:
        status, stage = st.container(), st.empty()
        with stage.container():
            is_asked = _invitation(form, source) or form.is_submitted
        if not is_asked:
            return
        with status:
            try:
                with st.spinner("Checking the table, and consulting the experts", show_time=True):
                    run = runs.answer(source)
            except ValueError as error:
                show.problem(error)
                st.toast("The table needs a correction. The Analyze view says which.")
                return
        stage.empty()
    _findings(run)
