import os
import sys
from pathlib import Path
from typing import get_args

import pytest

from experiments import interfaces
from experiments.benchmarks import catheterisation, sessions
from experiments.benchmarks.questions import QueryClass, write_question
from experiments.interfaces import Seconds


@pytest.mark.parametrize("kind", get_args(QueryClass))
def test_the_form_asks_what_the_query_file_does(kind, tmp_path, monkeypatch):
    """Otherwise the app and the command line would be timed on different work."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit replaces it.
    question = write_question(tmp_path / "table", kind, 2100, 0)  # Too long for either network.
    [run] = sessions.filled_form(question).button("analyze").click().run().session_state["runs"]
    assert run.source.query == sessions.settings(question)
    assert run.findings.result.status == "answer"


def test_real_processes_are_timed(capsys):
    interfaces.interfaces(("spillover",), (200,), ("python", "cli"))
    header, _, row = capsys.readouterr().out.split("\n")[:3]
    assert header == "| Query | Rows | Python cold, s | Python warm, s | CLI cold, s |"
    cold, warm, command = map(float, row.strip("|").split("|")[2:])
    assert warm <= cold and command > 0


def test_a_refusal_is_not_timed_as_an_answer(tmp_path):
    with pytest.raises(ValueError, match="refused"):
        sessions.in_python([write_question(tmp_path / "table", "static", 20, 0)]).run(0)


@pytest.mark.parametrize(("compiles", "expected"), [(True, (2, 1, 9)), (False, (5.5, 1, None))])
def test_only_a_process_that_compiled_is_set_apart(compiles, expected, monkeypatch):
    times, cache = iter([9, 2, 2]), os.environ["XDG_CACHE_HOME"]

    def one_process(*_):
        if compiles:
            Path(os.environ["XDG_CACHE_HOME"], "a.program").touch()
        return Seconds(next(times), 1)

    monkeypatch.setattr(interfaces, "_one_process", one_process)
    assert interfaces._time("python", [], repeats=2) == expected
    assert os.environ["XDG_CACHE_HOME"] == cache and not Path(cache, "a.program").exists()


def test_the_race_takes_turns_on_the_same_roles(monkeypatch, rhc_roles):
    times = iter([1.0, 5.0, 3.0, 7.0])
    monkeypatch.setattr(interfaces, "time_command", lambda *_: next(times))
    assert [*interfaces._race(Path("rhc.csv"), 2)][-1].endswith("| 6.00 | 3.0 |")
    assert all(getattr(catheterisation, role.upper()) == x for role, x in rhc_roles.items())
