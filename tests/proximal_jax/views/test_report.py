import base64
import hashlib
import json
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from shutil import copytree
from xml.etree import ElementTree

import pytest

from proximal_jax.data import CASES
from proximal_jax.views.cli import main
from proximal_jax.views.description import describe
from proximal_jax.views.report import write_report


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    @property
    def pictures(self):
        encoded = (x.split(",")[1] for x in self.addresses if x.startswith("data:image/svg"))
        return ["".join(ElementTree.fromstring(base64.b64decode(x)).itertext()) for x in encoded]


@pytest.fixture
def cases(tmp_path, monkeypatch):
    monkeypatch.chdir(copytree(CASES, tmp_path / "cases"))


def test_a_report_stands_alone_and_names_stay_text(model, study, awkward, tmp_path):
    write_report(tmp_path / "report.html", model, study[0])
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert all(address.startswith("data:") for address in page.addresses)
    assert not page.tags & {"script", "b", "i", "a"}
    assert all(name in page.text for name in awkward.values())
    assert len(page.pictures) == 5
    for text in (awkward["y"], awkward["x0"], awkward["w0"], *study[0].x1.unique()):
        assert any(text in picture for picture in page.pictures)


def test_every_medium_says_the_same(model, routed, tmp_path):
    for result in (model.result_, routed):
        write_report(tmp_path / "report.html", result)
        report = Page((tmp_path / "report.html").read_text("utf-8")).text
        said = describe(result.to_dict())
        phrases = [*said.headlines[0], *said.facts.values()]
        for part in said.sections.values():
            phrases += [part.title, *part.items, *(cell for row in part.rows for cell in row)]
        for text in (report, Page(result._repr_html_()).text, " ".join(str(result).split())):
            assert [phrase for phrase in phrases if phrase not in text] == []
    assert all(x in report for x in ("1.25", "-0.125", "40% open", "p = 0.620", "ab" * 32))


def test_a_negligible_correction_and_the_mechanisms_go_unsaid(routed, tmp_path):
    router = routed.diagnostics["router"] | {"correction": 4.35e-05}
    result = replace(routed, diagnostics={"router": router})
    write_report(tmp_path / "report.html", result)
    report = (tmp_path / "report.html").read_text("utf-8")
    for text in (report, result._repr_html_(), " ".join(str(result).split())):
        assert "with no correction" in text and "reading of the mechanism" not in text


def test_a_router_that_stepped_aside_shows_no_blend(routed):
    router = {"mismatch_p": 0.002, "is_mismatched": True, "mechanisms": {}, "weights_sha256": "a"}
    summary = " ".join(str(replace(routed, diagnostics={"router": router})).split())
    assert "the router had no say" in summary and "correction" not in summary


@pytest.mark.parametrize(
    ("table", "query", "code", "says"),
    [
        ("vaccination.csv", "vaccination.toml", 0, "Average spillover"),
        ("training.csv", "no_proxies.toml", 2, None),
        ("scholarships.csv", "no_overlap.toml", 3, "The arms do not overlap"),
    ],
)
def test_analyze_reports_answers_and_refusals(cases, capsys, table, query, code, says):
    assert main(["analyze", table, "--query", query, "--report", "out.html", "--json"]) == code
    assert Path("out.html").exists() == bool(says)
    if says:
        text = Page(Path("out.html").read_text("utf-8")).text
        assert says in text and hashlib.sha256(Path(table).read_bytes()).hexdigest() in text
        out, progress = capsys.readouterr()
        assert json.loads(out) and "Writing the report" in progress


def test_estimate_reports_a_refusal_and_writes_no_effects(cases, capsys):
    command = [
        "estimate",
        "misfiled.csv",
        "--treatment",
        "therapy",
        "--outcome",
        "recovery",
        "--outcome-proxies",
        "grip_strength",
        "--treatment-proxies",
        "carer_concern",
        "--report",
        "out.html",
        "--effects",
    ]
    assert main([*command, "out.html"]) == 2
    Path("older.csv").touch()
    assert main([*command, "older.csv"]) == 3
    assert "older.csv is an older file" in capsys.readouterr().err
    assert main([*command, "effects.csv"]) == 3
    assert "No answer: unsupported" in Path("out.html").read_text("utf-8")
    assert not Path("effects.csv").exists()


@pytest.mark.parametrize(
    "output", ["vaccination.csv", "vaccination.toml", "../cases/contacts.csv", ".", "no/out.html"]
)
def test_a_report_never_replaces_an_input(cases, output):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    command = ["analyze", "vaccination.csv", "--query", "vaccination.toml", "--report", output]
    assert main(command) == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_commands_import_only_what_they_need(cases):
    code = """
import sys
from proximal_jax.views.cli import main
assert not {"jax", "pandas", "matplotlib"} & {*sys.modules}
assert main(["analyze", "machines.csv", "--query", "machines.toml"]) == 0
assert not {"matplotlib", "jinja2", "streamlit"} & {*sys.modules}
assert main(["analyze", "misfiled.csv", "--query", "idle_proxies.toml", "--report", "r.html"]) == 3
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
