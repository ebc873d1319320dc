import sys
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator

from experiments import diagnostics, evaluate
from experiments.configuration import read_config
from experiments.designs.case import Case
from experiments.designs.proxy_information import proxy_information_case
from experiments.evaluation import comparison, plots, runner, tables
from experiments.evaluation.config import EXPERIMENTS, MAX_REPLICATES, EvaluationConfig, Method
from experiments.evaluation.designs import Design, build_design
from experiments.evaluation.report import tidy
from experiments.evaluation.scoring import score
from proximal_jax import Refusal
from proximal_jax.analysis.result import AverageEffect, Result
from proximal_jax.contract.status import Status
from proximal_jax.network.posterior import Posterior

CONFIG = """
base = "d4"
sizes = [64]
replicates = 2
information = [0.5]
select = ["Mine"]
[methods.Mine]
estimator = "doubles:Shifted"
family = "proximal"
readings = { Far = { shift = 2.0 }, Near = {} }
"""


def refusal(status):
    return Refusal(Result(status, "double", {}, 0, 0, (), (), reason="No.", remedy="None."))


class Shifted(BaseEstimator):
    """The true effect of design D.4, plus a known error."""

    fits: ClassVar = []
    weights = "first"

    def __init__(self, shift=0.5, trouble=None):
        self.shift, self.trouble = shift, trouble

    def fit(self, **roles):
        self.fits.append(len(roles["outcome"]))
        self.result_ = SimpleNamespace(diagnostics={"weights_sha256": self.weights})
        if self.trouble == "crash" and roles["covariates"].shape[1] == 3:
            raise FloatingPointError("singular")
        if self.trouble == "absent":
            raise refusal(Status.MODEL_UNAVAILABLE)

    def predict(self, rows):
        if self.trouble == "absent stage" and self.shift == 2:
            raise refusal(Status.MODEL_UNAVAILABLE)
        return 0.5 + rows.sum(axis=1) / np.sqrt(rows.shape[1]) + self.shift


class Gated(Shifted):
    def fit(self, **roles):
        self.error_ = self.shift
        if roles["covariates"].shape[1] == 1:
            raise refusal(Status.UNSUPPORTED)

    def _fit_past_gates(self, **roles):
        self.error_ = self.shift + 3

    def predict(self, rows):
        return super().predict(rows) - self.shift + self.error_

    def posterior(self, rows):
        return Posterior.normal(self.predict(rows), np.ones(len(rows)))

    def predict_interval(self, rows, level):
        return self.predict(rows)[:, None] + stats.norm.interval(level)

    def ate(self, level):
        return AverageEffect(0.5 + self.error_, -np.inf, np.inf)


@pytest.fixture(autouse=True)
def _doubles(monkeypatch):
    monkeypatch.setitem(sys.modules, "doubles", SimpleNamespace(Shifted=Shifted, Gated=Gated))
    Shifted.fits.clear()


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(*options, config=CONFIG, into="results", draw=False):
        (tmp_path / "mine.toml").write_text(config)
        folder = tmp_path / into
        with monkeypatch.context() as patch:
            if not draw:
                patch.setattr(plots, "write_plots", lambda *_: None)
            evaluate.main(
                ["--config", str(tmp_path / "mine.toml"), "--results", str(folder), *options]
            )
        has_scores = (folder / "scores.csv").exists()
        scores = pd.read_csv(folder / "scores.csv") if has_scores else None
        return scores, (folder / "tables.md").read_text()

    return run


def test_readings_share_one_fit_and_a_run_resumes_and_extends(run):
    scores, text = run()
    assert scores.groupby("row")["pehe"].mean().to_dict() == pytest.approx({"Far": 2, "Near": 0.5})
    assert "| Near | 6 | **0.500** |" in text and len(Shifted.fits) == 6
    assert run()[0].equals(scores) and len(Shifted.fits) == 6
    scores, _ = run("--replicates", "3", "--select", "Mine", "OLS (X only)")
    assert len(Shifted.fits) == 9 and len(scores) == 27


def test_merged_shards_equal_one_run(run, tmp_path):
    whole, _ = run(into="whole")
    part, _ = run("--shard", "1", "--shards", "2", into="part")
    run("--shard", "0", "--shards", "2")
    merged, _ = run("--no-fit", "--merge", str(tmp_path / "part"))
    steady = [name for name in whole if "seconds" not in name]
    assert len(part) == len(whole) / 2 and merged[steady].equals(whole[steady])
    with pytest.raises(ValueError, match="seeds was development and is locked"):
        run("--seeds", "locked", "--merge", str(tmp_path / "part"), into="locked")


def test_changed_settings_are_refused_until_the_method_is_redone(run, monkeypatch):
    run()
    changed = CONFIG + "options = { shift = 1.0 }"
    with pytest.raises(ValueError, match=r"options was \{\} .* --redo 'Mine'"):
        run(config=changed)
    assert run("--redo", "Mine", config=changed)[0]["pehe"].min() == pytest.approx(1)
    monkeypatch.setattr(Shifted, "weights", "second")
    with pytest.raises(ValueError, match="weights was first and is second"):
        run("--replicates", "3", config=changed)


def test_a_failure_is_shown_and_cannot_win(run):
    _, text = run("--select", "Mine", "OLS (X only)", config=CONFIG + 'options.trouble = "crash"')
    line = next(line for line in text.splitlines() if line.startswith("| Near"))
    assert "| - (2 failed) |" in line and "| 0.500† (2 failed) |" in line
    assert "Near failed on 2 episodes, as in: FloatingPointError: singular" in text


def test_absent_weights_are_tried_once_and_listed(run):
    scores, text = run(config=CONFIG + 'options.trouble = "absent"')
    assert scores is None and len(Shifted.fits) == 1 and "Near was not run: No." in text
    scores, text = run("--redo", "Mine", config=CONFIG + 'options.trouble = "absent stage"')
    assert list(scores["row"]) == ["Near"] * 6 and "Far was not run" in text


def test_a_gated_method_is_scored_on_every_episode_and_drawn(run, tmp_path):
    config = CONFIG.replace("Shifted", "Gated")
    options = ("--curves", "--sizes", "64", "128", "--select", "Mine", "2SLS (interacted)")
    _, text = run(*options, config=config, draw=True)
    assert "| Near | 6 | 0 | 33.3% | 6 | 1.500 | 0.500 |" in text
    assert "| Near | 66.7% (4.7) | 100.0% (6.6) | 0.0% (0.9) |" in text
    assert "| Near | 4 | 100.0% | inf | inf | 100.0% |" in text
    drawn = {path.stem for path in (tmp_path / "results" / "plots").iterdir()}
    assert drawn == {"information", "speed", "calibration-Far", "calibration-Near"}


def test_posterior_scores_match_the_normal_law():
    case = proxy_information_case(0, dimension=3, information=0.5, n_rows=64)
    scores = score(Method("doubles:Gated", "ours"), {"row": {}}, case, curves=True)["row"]
    crps = 0.5 * (2 * stats.norm.cdf(0.5) - 1) + 2 * stats.norm.pdf(0.5) - np.pi**-0.5
    assert (scores["crps"], scores["sd"]) == pytest.approx((crps, 1), abs=1e-3)
    assert (scores["coverage_0.35"], scores["coverage_0.4"]) == (0, 1)


def test_a_prediction_that_is_not_finite_is_a_failure():
    case = Case({"outcome": [0]}, np.ones((3, 1)), np.zeros(3))
    rows = score(Method("doubles:Shifted", "ours"), {"a": {"shift": np.nan}, "b": {}}, case)
    assert [row["status"] for row in rows.values()] == ["failed", "answered"]


def test_comparisons_use_shared_episodes_only():
    difficulty, wobble = np.arange(1.0, 13), np.resize([0.1, -0.09], 12)
    errors = {
        "best": difficulty,
        "tied": difficulty + wobble,
        "worse": difficulty + 0.01,
        "easy half": difficulty[:8] + 0.5,
        "few": difficulty[:3] + 0.5,
    }
    stored = pd.DataFrame(
        {"row": row, "cell": "c", "source": f"s{index}", "seed": 0, "size": 9, "npehe": error}
        for row, values in errors.items()
        for index, error in enumerate(values)
    ).assign(seconds=1.0, status="answered")
    design = Design("", "npehe", {"c": "c"}, None, sources=("s0",))
    results = tidy(stored, EvaluationConfig("semi_synthetic", (9,)), design)
    assert [comparison.verdicts(results)[row] for row in errors] == [
        *("best", "tied", "worse", "worse", "untested")
    ]
    assert tables.errors(results).loc["few", "Ratio to best"] == "1.250"


@pytest.mark.parametrize("name", sorted(path.stem for path in EXPERIMENTS.glob("*.toml")))
def test_bundled_experiments_name_real_methods_and_cells(name):
    config = read_config(EvaluationConfig, name, EXPERIMENTS)
    design = build_design(config)
    development, locked = (
        runner.plan(replace(config, seeds=seeds), design) for seeds in ("development", "locked")
    )
    assert config.selected and len(set(locked)) == len(development)
    assert development[0].seed + MAX_REPLICATES <= locked[0].seed


def test_a_lone_shard_is_balanced_over_cells_and_sources():
    config = replace(read_config(EvaluationConfig, "d2", EXPERIMENTS), replicates=1, sizes=(512,))
    episodes = runner.plan(config, build_design(config), 0, 4)
    assert list(Counter(episode.cell for episode in episodes).values()) == [3] * 8
    assert list(Counter(episode.source for episode in episodes).values()) == [2] * 12


@pytest.mark.parametrize(
    ("design", "figures"),
    [("prefixes", {"learning_curves"}), ("held_out", {"learning_curves", "decomposition"})],
)
def test_other_designs_run_and_are_drawn(run, tmp_path, design, figures):
    cell = {"prefixes": "*strong-high", "held_out": "steps"}[design]
    options = ("--cells", cell, "--sizes", "200", "1000", "--replicates", "1")
    scores, text = run(*options, "--select", "2SLS (plain)", config=f'base = "{design}"', draw=True)
    assert list(scores["status"]) == ["answered"] * 2 and scores["ate_covered"].count() == 2
    assert ("SIMULATED" in text) == (design == "prefixes")
    assert {path.stem for path in (tmp_path / "results" / "plots").iterdir()} == figures


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--select", "Nobody"], "No method matches 'Nobody'"),
        (["--cells", "d9*"], "No cell matches"),
        (["--shard", "2", "--shards", "2"], "below --shards 2"),
        (["--redo", "KPV"], "which --select leaves out"),
        (["--sources", "."], "takes no sources"),
        (["--merge", "nowhere"], "holds no results"),
    ],
)
def test_mistakes_are_named(run, options, message):
    with pytest.raises(ValueError, match=message):
        run(*options)


def test_a_workdir_goes_to_the_training_plots(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(diagnostics, "plot_run", lambda *arguments: calls.append(arguments))
    evaluate.main(["--run", str(tmp_path)])
    assert calls == [(str(tmp_path), tmp_path / "plots")]
