import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs an example in an empty folder, and gives its variables."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run


def covers(effect, truth):
    return effect.lower < truth < effect.upper


def test_every_example_is_listed_and_tested():
    manual, tests = (ROOT / "docs" / "examples.md").read_text("utf-8"), Path(__file__).read_text()
    for path in EXAMPLES.glob("*.py"):
        assert f"examples/{path.name}" in manual and f'run("{path.name}"' in tests


def test_both_networks_pass_the_installation_check(run, capsys):
    run("check_installation.py")
    assert "ProximalFM works.\nThe router works." in capsys.readouterr().out


def test_proxies_recover_what_the_naive_difference_reverses(run):
    found = run("proximal.py")
    assert covers(found["average"], 6.0) and found["naive"] < 0
    assert found["by_age"].estimate.is_monotonic_decreasing


def test_both_static_answers_cover_the_truth(run):
    found = run("static.py")
    assert covers(found["trial"].ate, -8) and covers(found["training"].ate, 2)


def test_the_spillover_covers_the_truth(run):
    assert covers(run("spillover.py")["result"].spillover, -1.5)


def test_a_regime_is_found_and_a_curve_is_not_taken_for_one(run):
    found = run("regime.py")
    assert (found["found"].variable, found["found"].slopes) == ("x5", ["x1", "x2"])
    assert found["found"].threshold == pytest.approx(0, abs=0.1)
    assert found["explained"] > 0.8 and not found["smooth"].changes


def test_each_refusal_has_its_status(run, capsys):
    run("refusals.py")
    statuses = re.findall(r"^\S.*: (\w+)$", capsys.readouterr().out, re.MULTILINE)
    assert statuses == ["not_identified", "unsupported", "out_of_scope", "unsupported"]


def test_in_the_batch_only_the_proximal_analyses_cover_the_truth(run):
    table = run("batch.py")["comparison"]
    assert [*((table.lower < 6) & (table.upper > 6))] == [True, True, False, False, False]
    assert table.status.iloc[-1] == "not_identified"


def test_diagnostics_are_printed_and_written(run, capsys, tmp_path):
    run("diagnostics.py", "out")
    assert "without grip_strength" in capsys.readouterr().out
    assert "demo.csv" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert (tmp_path / "out" / "age.png").read_bytes().startswith(b"\x89PNG")


def test_two_variants_are_trained_compared_and_used(run, tmp_path):
    model = run("train_and_ablate.py", "out")["model"]
    assert "| no_mean_penalty |" in (tmp_path / "out" / "table.md").read_text()
    assert np.isfinite(model.ate().estimate)


def test_the_catheterisation_example_runs_from_the_raw_file(run, rhc_path, capsys):
    run("catheterisation.py", rhc_path)
    printed = capsys.readouterr().out
    assert "5,735, of which 2,184 treated" in printed
    assert "515 missing values" in printed
    assert "Risk of death by day 30: +0.0" in printed
