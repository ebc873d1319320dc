"""The router's banks, training, conformal rule, rivals and evaluation."""

from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from etils import epath

from baselines import aggregators
from baselines.average_effects import COMPARATORS
from experiments.configuration import read_config, to_toml
from experiments.evaluate_router import evaluate
from experiments.export_router import export
from experiments.routing import banks, task
from experiments.routing.banks import Cell, joined, open_banks
from experiments.routing.config import CONFIGS, DataConfig, RouterTrainingConfig
from experiments.routing.conformal import conformal_quantile, worst_quantile
from experiments.routing.contest import contest
from experiments.routing.policies import expert_errors, verdicts
from experiments.routing.protocol import FROZEN, Protocol
from experiments.training.devices import data_mesh
from experiments.training.loop import train
from experiments.training.workdir import read_metrics
from proximal_jax.router.learned.brief import EXPERTS
from proximal_jax.router.learned.store import load_router, shipped_router

COUNTS = {Cell(f"spillover/{name}", "paper"): 30 for name in ("null", "threshold")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("banks")


@pytest.fixture(scope="module")
def groups(folder):
    return [*open_banks(folder, "training", COUNTS).values()]


def test_a_bank_that_lost_a_shard_makes_only_that_one_again(folder, groups, monkeypatch):
    [path] = folder.glob("training/spillover/null/*")
    path.unlink()
    made, make = [], banks.make_example
    monkeypatch.setattr(banks, "make_example", lambda *x: made.append(x[1]) or make(*x))
    np.testing.assert_equal([*open_banks(folder, "training", COUNTS).values()], groups)
    assert made == ["spillover/null"] * 30


def test_labels_are_in_the_briefs_direction(groups):
    errors = np.abs(expert_errors(groups[1]))
    assert (
        errors[:, EXPERTS.index("threshold")].mean() < 0.3 < errors[:, EXPERTS.index("null")].min()
    )


def test_training_learns_in_stages_and_exports_an_eligible_step(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(task, "HELD_OUT", ("spillover/small_world",))
    data = DataConfig({cell.scenario: count for cell, count in COUNTS.items()}, {"paper": 1.0}, 20)
    smoke = read_config(RouterTrainingConfig, "smoke", CONFIGS)
    config = replace(
        smoke, data=data, constraints=replace(smoke.constraints, most_harm=0.05, fewest_experts=1.5)
    )
    train(
        task.RouterTask(config, folder), config, data_mesh(jax.devices()[:2]), epath.Path(tmp_path)
    )
    early, late = (x for x in read_metrics(epath.Path(tmp_path)) if x["split"] == "validation")
    assert early["selection"] is None and late["selection"]
    assert late["familiar"] < 0.9

    export(str(tmp_path), tmp_path / "router.safetensors")
    bank = joined(open_banks(folder, "development", dict.fromkeys(COUNTS, 20)).values())
    found, labels = verdicts(load_router(tmp_path / "router.safetensors"), bank.brief), bank.labels
    errors = np.abs([found.estimate, labels.incumbent] - labels.effect) @ labels.unit
    assert errors[0] / errors[1] == pytest.approx(late["familiar"], 1e-3)


def test_every_bundled_config_is_valid():
    sizes = {read_config(RouterTrainingConfig, p.stem, CONFIGS).network for p in CONFIGS.iterdir()}
    assert len(sizes) == len([*CONFIGS.iterdir()]) and shipped_router().config in sizes


def test_the_conformal_quantile_covers_where_the_plain_one_falls_short():
    scores = np.random.default_rng(0).exponential(size=(5000, 20))
    conformal = np.mean([x[0] <= conformal_quantile(x[1:], 0.9) for x in scores])
    assert conformal == pytest.approx(0.9, abs=0.015)
    assert np.mean(scores[:, 0] <= np.quantile(scores[:, 1:], 0.9, axis=1)) < 0.88
    assert conformal_quantile(range(5), 0.9) == np.inf
    assert worst_quantile([range(9), range(10, 19)], 0.9) == 18


def test_the_plain_aggregators_are_what_their_names_say(groups):
    brief, errors = groups[1].brief, expert_errors(groups[1])
    effects = np.where(brief.opinions.is_suitable, brief.opinions.effects, np.nan)
    for rule, summary in [(aggregators.median, np.nanmedian), (aggregators.uniform, np.nanmean)]:
        found = np.sum(rule(brief) * brief.opinions.effects, axis=1)
        np.testing.assert_allclose(found, summary(effects, axis=1), atol=1e-6)
    fixed, stack = (
        np.abs(np.sum(fit(brief, errors)(brief) * errors, axis=1)).mean()
        for fit in (aggregators.best_fixed, aggregators.convex_stack)
    )
    assert stack < 1.01 * fixed and fixed == pytest.approx(np.abs(errors).mean(axis=0).min())


def test_the_comparators_remove_confounding():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 2))
    arm = 1.0 * (x[:, 0] + rng.logistic(size=1500) > 0)
    outcome = arm + 2 * x[:, 0] + 0.5 * rng.normal(size=1500)
    assert np.polyfit(arm, outcome, 1)[0] > 2
    for name, method in COMPARATORS.items():
        assert method(arm, x, outcome) == pytest.approx(1, abs=0.2), name


def test_a_router_wins_only_by_beating_what_is_there(groups):
    assert contest(shipped_router(), "spillover", groups)["Wins"]
    oracles = [
        x._replace(labels=x.labels._replace(incumbent=x.labels.effect + 0.01)) for x in groups
    ]
    assert not contest(shipped_router(), "spillover", oracles)["Wins"]


def test_the_protocol_guards_the_test_stream_and_scores_the_product(folder, tmp_path):
    frozen = read_config(Protocol, str(FROZEN))
    assert frozen.weights_sha256 == shipped_router().sha256
    small = replace(
        frozen,
        weights_sha256="others",
        tables=dict.fromkeys(frozen.tables, 12) | {"invariance": 1},
        scenarios={"answerable": ("spillover/null", "spillover/linear")},
        bootstrap={"draws": 200, "seed": 0},
    )
    (path := tmp_path / "small.toml").write_text(to_toml(small))
    with pytest.raises(ValueError, match="frozen for other weights"):
        evaluate(stream="test", protocol=path, output=tmp_path, banks=folder)
    evaluate(("confirmatory", "invariance"), protocol=path, output=tmp_path, banks=folder)
    methods, shifts = (
        pd.read_csv(tmp_path / "development" / f"{name}.csv", index_col=0)
        for name in ("confirmatory-methods", "invariance-shifts")
    )
    assert (
        methods.MAE.idxmin().startswith("Oracle")
        and methods["Gap from"]["Forest g-computation"] > 0
    )
    assert shifts["max"].iloc[:-1].max() < 1e-5 < shifts["max"].iloc[-1]
