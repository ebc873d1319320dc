"""The shipped router, on tables that none of our simulators made."""

from dataclasses import replace

import numpy as np
import pytest

from proximal_jax import analyze
from proximal_jax.router.learned import store
from tests.linked import ADJUSTED, COVARIATES, RANDOMISED, STATIC, linked, static


def spillovers(response, count=30):
    results = (analyze(*linked(125, seed, response), RANDOMISED) for seed in range(count))
    return [result for result in results if result.spillover]


def mean_error(estimates, truth):
    return np.mean([abs(found.estimate - truth) for found in estimates])


@pytest.mark.parametrize(
    ("response", "truth", "expert"),
    [(lambda g: 0 * g, 0, "null"), (lambda g: 1.6 * (g > 0.4), 1.6, "threshold")],
)
def test_the_router_finds_the_specialist_and_beats_the_flexible_expert(response, truth, expert):
    results = spillovers(response)
    assert np.mean([result.experts[expert].weight for result in results]) > 0.4
    flexible = mean_error([result.experts["spline"] for result in results], truth)
    assert mean_error([result.spillover for result in results], truth) < flexible


def test_a_small_effect_is_covered_though_it_is_shrunk():
    found = [result.spillover for result in spillovers(lambda g: 0.7 * g, 50)]
    assert np.mean([effect.lower < 0.35 < effect.upper for effect in found]) > 0.9


@pytest.mark.parametrize(("effect", "covariates"), [(1, []), (1, ["x2"]), (6, COVARIATES)])
def test_a_plain_effect_is_not_pulled_towards_zero(effect, covariates):
    rng, arm, errors = np.random.default_rng(0), np.arange(200) % 2, []
    for seed in range(12):
        table = static(200, seed).assign(a=arm, y=effect * arm + rng.normal(size=200))
        result = analyze(table, replace(STATIC, covariates=covariates), RANDOMISED)
        errors.append(result.ate.estimate - result.experts["design"].estimate)
    assert abs(np.mean(errors)) < 0.03


def test_equal_rows_of_a_network_are_told_apart_by_their_surroundings():
    table, query = linked(110)
    table = table.assign(y=table.y.round(), **{name: table[name] > 0 for name in COVARIATES})
    first, second = (
        analyze(table.sample(frac=1, random_state=seed), query, RANDOMISED) for seed in range(2)
    )
    assert second.experts["aipw"].estimate == pytest.approx(first.experts["aipw"].estimate)
    assert second.spillover.estimate == pytest.approx(first.spillover.estimate)


def test_an_unfamiliar_response_goes_to_the_flexible_expert():
    strange, ordinary = spillovers(lambda g: 1.5 * np.sin(2 * np.pi * g)), spillovers(lambda g: g)
    flagged = [result for result in strange if result.diagnostics["router"]["is_mismatched"]]
    assert len(flagged) > 0.8 * len(strange)
    assert np.mean([result.diagnostics["router"]["is_mismatched"] for result in ordinary]) < 0.2
    assert flagged[0].spillover.estimate == flagged[0].experts["spline"].estimate
    assert flagged[0].spillover.kind == "confidence" and "unlike" in flagged[0].summary()


def test_the_answer_is_the_weighted_experts_plus_the_correction():
    result = analyze(static(200), STATIC, ADJUSTED)
    router, experts = result.diagnostics["router"], result.experts.values()
    assert result.ate.kind == "conformal" and sum(x.weight for x in experts) == pytest.approx(1)
    assert router["compiled"] == pytest.approx(sum(x.weight * x.estimate for x in experts), 1e-5)
    assert result.ate.estimate == pytest.approx(router["compiled"] + router["correction"], 1e-5)


@pytest.mark.parametrize(
    ("change", "weights", "reason"),
    [
        (lambda t: static(1100), None, "this length"),
        (lambda t: t.assign(y=t.y > 0), None, "two-valued outcome"),
        (lambda t: t.assign(w=1 + t.index % 2), "w", "clusters or weights"),
        (lambda t: t.assign(x2=t.x2.where(t.index % 4 > 0)), None, "often missing"),
    ],
)
def test_outside_its_range_the_router_steps_aside_and_says_so(change, weights, reason):
    result = analyze(change(static(200)), replace(STATIC, weights=weights), ADJUSTED)
    assert result.ate.kind == "confidence" and result.experts["aipw"].weight == 1
    assert reason in result.reductions[0]


def test_damaged_weights_are_a_status_and_no_answer(tmp_path, monkeypatch):
    damaged = tmp_path / "router.safetensors"
    damaged.write_bytes(store.SHIPPED.read_bytes()[:-4] + bytes(4))
    monkeypatch.setattr(store, "SHIPPED", damaged)
    result = analyze(static(200), STATIC, ADJUSTED)
    assert result.status == "model_unavailable" and not result.ate and "SHA-256" in result.reason
