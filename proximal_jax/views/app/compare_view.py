"""Compare: this visit's answers and refusals, side by side."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from io import StringIO
from typing import Any

import streamlit as st

from proximal_jax.views.app import runs, show
from proximal_jax.views.app.form import cases
from proximal_jax.views.description import column, number
from proximal_jax.views.markup import parts

_HEADER = ("analysis", "question", "status", "estimate", "lower", "upper", "width", "kind", "says")
# In many countries, a spreadsheet starts a new cell at a semicolon.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@])')


def spreadsheet(rows: Iterable[Sequence[Any]]) -> bytes:
    """CSV in which no text can be taken for a formula: an apostrophe marks it as text."""

    def inert(cell: Any) -> Any:
        return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell

    csv.writer(text := StringIO()).writerows(map(inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _record(run: runs.Run) -> dict[str, Any]:
    result = run.findings.result
    record = dict.fromkeys(_HEADER) | (vars(result.effect) if result.effect else {})
    if record["lower"] is not None and record["upper"] is not None:
        record["width"] = record["upper"] - record["lower"]
    return record | {
        "analysis": run.full_label,
        "question": run.said.question,
        "status": result.status.value,
        "says": next(iter(run.said.statements), None),
    }


def _table(found: list[runs.Run]) -> None:
    rows = []
    for run in found:
        record, headlines = _record(run), run.said.headlines
        says = (headlines[0].name, headlines[0].interval) if headlines else (record["says"], "")
        figures = ["" if record[x] is None else number(record[x]) for x in ("estimate", "width")]
        rows.append((run.label, run.said.question, run.changes, record["status"], *figures, *says))
    show.html(parts.comparison(rows))


@st.cache_data(max_entries=32, show_spinner=False, scope="session")
def _picture(outcome: str, lines: list[Any]) -> Any:
    from proximal_jax.views import gallery, plots

    drawn = {"": [plots.Line(*line) for line in lines]}
    figure = plots.draw_intervals("Estimates, with 95% intervals", drawn, outcome)
    return gallery.Picture.of(figure, f"The analyses of {outcome}.")


def _pictures(found: list[runs.Run]) -> None:
    """Only estimates in the same units can share an axis."""
    by_outcome = defaultdict(list)
    for run in found:
        if effect := run.findings.result.effect:
            by_outcome[column(run.findings.to_dict(), "outcome")].append(
                (f"{run.number}. {run.changes}" if run.changes else run.label, effect)
            )
    for outcome, lines in by_outcome.items():
        if len(lines) > 1:
            show.html(parts.figure(_picture(outcome, lines)))


def draw() -> None:
    st.write(
        "Every analysis of this visit. Change a role or a declaration on the left and analyze "
        "again, to see how much the answer depends on it."
    )
    buttons = st.container(horizontal=True)
    if buttons.button("Add every simulated case", key="all cases"):
        bar = st.progress(0.0)
        for done, case in enumerate(cases()):
            bar.progress(done / len(cases()), f"Case {done + 1} of {len(cases())}")
            runs.answer(case)
        bar.empty()
    if not (found := runs.history()):
        return
    buttons.download_button(
        "This table",
        lambda: spreadsheet([_HEADER, *([*_record(run).values()] for run in found)]),
        "comparison.csv",
        icon=":material/download:",
        on_click="ignore",
    )
    buttons.button("Clear", key="clear", on_click=found.clear)
    _table(found)
    _pictures(found)
