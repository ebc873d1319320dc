"""What an analyst does in Python, in a terminal and in the app.

Each timed process imports this module, so slow imports are left to the work that needs them.
"""

import subprocess
import sysconfig
import time
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from experiments.benchmarks.questions import Question
from experiments.benchmarks.timing import Work

COMMAND = Path(sysconfig.get_path("scripts")) / "proximal-jax"
_ROLES = (
    "class",
    "treatment",
    "outcome",
    "treatment_proxies",
    "outcome_proxies",
    "unit",
    "covariates",
)


def time_command(*command: str | Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(f"{command[0]} gave no answer:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start


def in_python(questions: Sequence[Question]) -> Work:
    def run(repeat: int) -> None:
        from proximal_jax import analyze, read_query, read_table

        table, query = questions[repeat]
        if reason := analyze(read_table(table), *read_query(query)).reason:
            raise ValueError(f"The simulated table was refused: {reason}")

    return Work(run, repeats=len(questions) - 1)


def settings(question: Question) -> dict[str, Any]:
    return tomllib.loads(question.query.read_text())


def filled_form(question: Question) -> Any:
    from streamlit.logger import set_log_level
    from streamlit.testing.v1 import AppTest

    from proximal_jax.views.app.server import SCRIPT

    def upload(key: str, path: Path) -> None:
        app.file_uploader(key).set_value((path.name, path.read_bytes(), "text/csv")).run()

    set_log_level("error")  # It warns that no server is running.
    app = AppTest.from_file(str(SCRIPT), default_timeout=600).run()
    app.radio("origin").set_value("My own file").run()
    upload("table", question.table)
    query, key = settings(question), app.session_state["table/file"].key
    for role in filter(query.get, _ROLES):
        box = app.multiselect if isinstance(query[role], list) else app.selectbox
        box(f"{key}/{role}").set_value(query[role]).run()
    if "edges" in query:
        upload("edges", question.query.with_name(query["edges"]))
    if "assumptions" in query:
        design = app.radio(f"{key}/design")
        design.set_value(design.options[0 if "randomised" in query["assumptions"] else 1]).run()
    return app


def in_app(questions: Sequence[Question]) -> Work:
    visits = [*map(filled_form, questions)]

    def run(repeat: int) -> None:
        app = visits[repeat].button("analyze").click().run()
        runs = app.session_state["runs"]
        if app.exception or not runs or runs[0].findings.result.reason:
            raise ValueError(f"The app gave no answer for {questions[repeat].table}.")

    return Work(run, repeats=len(questions) - 1)
