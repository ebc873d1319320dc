import csv
import re
import socket
import sys
import tempfile
from dataclasses import replace
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
from streamlit import config, net_util
from streamlit.testing.v1 import AppTest

from proximal_jax.data import ATLAS, CASES
from proximal_jax.views.app import server
from proximal_jax.views.app.compare_view import spreadsheet
from proximal_jax.views.app.sources import bundled_cases
from proximal_jax.views.cli import main
from proximal_jax.views.findings import Findings


@pytest.fixture
def app(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "path", [*sys.path])
    # Streamlit puts its script there, which later tests' subprocesses would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    found = AppTest.from_file(str(server.SCRIPT), default_timeout=120).run()
    yield found
    assert not found.exception
    assert not [*tmp_path.glob("proximal-jax-*")]


def words(block):
    return unescape(" ".join(element.proto.body for element in block.get("html")))


def choose(app, **choices):
    for label, choice in choices.items():
        boxes = [*app.sidebar.selectbox, *app.sidebar.multiselect, *app.sidebar.radio]
        [box] = [box for box in boxes if box.label == label.replace("_", " ")]
        box.set_value(choice).run()


def upload(app, key, name, content):
    app.radio("origin").set_value("My own file").run()
    app.file_uploader(key).set_value((name, content, "text/csv")).run()


def test_each_bundled_case_ends_as_its_title_says(app):
    app.button("all cases").click().run()
    runs = app.session_state["runs"]
    assert len(runs) == len(bundled_cases())
    for run in runs:
        assert bool(run.findings.result.reason) == run.source.title.startswith("Refusal")
        # The form makes the case's own query, and so finds this run.
        app.selectbox("case").set_value(run.source.title).run()
        assert run.said.question in words(app.tabs[0])
    assert "not_identified" in words(app.tabs[1])


def test_withholding_an_assumption_brings_a_refusal_to_compare(app):
    app.button("analyze").click().run()
    assert "Average treatment effect" in words(app.tabs[0])
    app.checkbox("therapy/proximal/completeness").uncheck().run()
    assert "Average treatment effect" not in words(app.tabs[0])
    app.button("analyze").click().run()
    assert "No answer: not_identified" in words(app.tabs[0])
    assert "completeness: False" in words(app.tabs[1])


def test_an_uploaded_network_is_analysed(app):
    upload(app, "table", "people.csv", (CASES / "vaccination.csv").read_bytes())
    choose(app, Question="spillover", Treatment="vaccinated", Outcome="sick_days", Unit="person")
    assert app.button("analyze").disabled
    edges = (CASES / "contacts.csv").read_bytes().replace(b"source,target", b"one,other")
    upload(app, "edges", "links.csv", edges)
    choose(app, Covariates=["age"], Confounding="The treatment was randomised")
    app.button("analyze").click().run()
    [run] = app.session_state["runs"]
    assert run.findings.result.spillover.estimate == pytest.approx(-1.5, abs=0.4)
    assert [*run.checksums] == ["people.csv", "query.toml", "links.csv"]


@pytest.mark.parametrize("content", [b"", b"a,y\n1,2\n3\n", b"\xff\x00\xfe"])
def test_a_bad_file_gets_a_message_in_its_own_name(app, content):
    upload(app, "table", "mine.csv", content)
    assert "mine.csv" in words(app) and "box refusal" in words(app)
    assert "proximal-jax-" not in words(app)


def test_diagnostics_show_the_router(app, routed):
    app.selectbox("case").set_value(bundled_cases()[1].title).run()
    app.button("analyze").click().run()
    app.session_state["runs"] = [replace(app.session_state["runs"][0], findings=Findings(routed))]
    view = app.run().tabs[3]
    assert {x.label: x.value for x in view.metric}.items() >= {
        ("Compiled", "1.25"),
        ("Gate", "40%"),
    }
    assert "nonlinear" in words(view) and view.caption[0].value.startswith("Exploratory")


def test_the_atlas_opens_every_benchmark(app):
    for benchmark in app.selectbox("benchmark").options:
        assert len(app.selectbox("benchmark").set_value(benchmark).run().dataframe[0].value)


def test_the_atlas_agrees_with_the_manual():
    atlas = pd.read_csv(ATLAS / "proximal.csv").query("metric == 'Mean nPEHE'")
    stored = atlas[atlas.benchmark.str.endswith("(D.2)")].set_index(["method", "setting"]).value
    manual = (Path(__file__).parents[3] / "docs" / "benchmarks.md").read_text("utf-8")
    lines = re.findall(
        r"^\| ([^|]+) \| (?:288|96) \| ([^|]+) \| ([^|]+) \| ([^|]+) \|$", manual, re.M
    )
    assert {method for method, *_ in lines} == {*stored.index.get_level_values(0)}
    for method, *cells in lines:
        for size, cell in zip((128, 512, 2048), cells, strict=True):
            printed = float(re.search(r"[\d.]+", cell)[0])
            assert stored[method, f"{size:,} rows"] == pytest.approx(printed, abs=5e-4, rel=5e-3)


def test_exported_text_is_no_formula_and_numbers_stay_numbers():
    content = spreadsheet([["=1+1", " @x", "-a", "a;=b", "a-b", -1.5]]).decode("utf-8-sig")
    assert next(csv.reader([content])) == ["'=1+1", "' @x", "'-a", "a;'=b", "a-b", "-1.5"]


def test_the_users_streamlit_settings_are_not_read(monkeypatch, tmp_path):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "config.toml").write_text(
        "[browser]\ngatherUsageStats = true\n[server]\nenableCORS = false\n[theme]\nfont = 'serif'"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAMLIT_SERVER_ENABLE_XSRF_PROTECTION", "false")
    monkeypatch.setattr(config, "_config_options", None)
    for lookup in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, lookup, lambda: pytest.fail("An address was looked up."))
    with server.confined():
        config.get_config_options(force_reparse=True, options_from_flags=server.OPTIONS)
        assert net_util.get_external_ip() is net_util.get_internal_ip() is None
    assert config.get_option("server.address") == "127.0.0.1"
    assert config.get_option("server.enableCORS") and config.get_option(
        "server.enableXsrfProtection"
    )
    assert not config.get_option("browser.gatherUsageStats") and not config.get_option("theme.font")


def test_a_missing_extra_or_a_busy_port_is_explained(monkeypatch, capsys):
    with socket.create_server((server.LOOPBACK, 0)) as busy:
        assert main(["app", "--port", str(busy.getsockname()[1])]) == 2
    assert "Cannot listen on port" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "streamlit", None)
    assert main(["app"]) == 2
    assert "pip install 'proximal-jax[app]'" in capsys.readouterr().err
