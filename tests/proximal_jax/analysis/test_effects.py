from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from proximal_jax import analyze
from proximal_jax.study.spillover import build_spillover_study
from tests.linked import ADJUSTED, COVARIATES, RANDOMISED, STATIC, linked, static


def covers(effect, truth):
    return effect.lower < truth < effect.upper


def test_the_plain_experts_are_least_squares():
    table, query = linked()
    experts = analyze(table, STATIC, RANDOMISED).experts
    for name, formula in {"linear": "y ~ a + x0 + x1 + x2", "design": "y ~ a"}.items():
        assert experts[name].estimate == pytest.approx(smf.ols(formula, table).fit().params.a)
    assert "design" not in analyze(table, STATIC, ADJUSTED).experts
    slope = smf.ols("y ~ exposure + a + x0 + x1 + x2", table).fit().params.exposure
    assert analyze(table, query, ADJUSTED).experts["linear"].estimate == pytest.approx(slope / 2)


def test_static_intervals_cover_under_curved_confounding_and_shrink():
    results = [analyze(static(400, seed), STATIC, ADJUSTED) for seed in range(40)]
    assert np.mean([covers(result.ate, 1) for result in results]) > 0.85
    assert np.mean([result.experts["linear"].estimate for result in results]) > 1.5
    short, long = results[0].ate, analyze(static(6400), STATIC, ADJUSTED).ate
    assert covers(long, 1)
    assert (short.upper - short.lower) / (long.upper - long.lower) == pytest.approx(4, rel=0.3)


def test_spillover_intervals_cover_a_response_that_rises_and_falls():
    results = [
        analyze(*linked(400, seed, lambda g: np.sin(2 * np.pi * g)), RANDOMISED)
        for seed in range(40)
    ]
    assert np.mean([covers(result.spillover, -2) for result in results]) > 0.85
    assert np.mean([result.experts["linear"].estimate for result in results]) > -1.5


def test_copies_in_one_cluster_do_not_narrow_the_interval():
    table = static(200).assign(person=range(200))
    once, copied, naive = (
        analyze(rows, replace(STATIC, clusters=clusters), ADJUSTED).ate
        for rows, clusters in [
            (table, None),
            (pd.concat([table] * 4), "person"),
            (pd.concat([table] * 4), None),
        ]
    )
    width = once.upper - once.lower
    assert copied.upper - copied.lower == pytest.approx(width, rel=0.25)
    assert naive.upper - naive.lower < 0.65 * width


def test_the_interval_allows_for_a_confounder_that_is_partly_missing():
    table = static(8000)
    table.loc[::3, "x0"] = np.nan
    result = analyze(table, STATIC, ADJUSTED)
    assert result.ate.estimate > 1.2 and covers(result.ate, 1)
    assert "2,667 of 8,000 rows lack" in result.cautions[0]


def test_a_rare_arm_that_shuns_most_of_the_table_is_refused():
    table = static(10_000)
    table["a"] = (np.random.default_rng(1).random(10_000) < np.exp(3 * table.x0 - 8)) * 1
    table.loc[table.x0.idxmin(), "a"] = 1
    result = analyze(table, STATIC, ADJUSTED)
    assert "do not overlap" in result.reason
    lopsided = np.mean(np.abs(3 * table.x0 - 8 - np.log(table.a.mean())) > np.log(50))
    assert result.diagnostics["lopsided_share"] == pytest.approx(lopsided, abs=0.2)


def test_weights_move_the_average_to_their_population():
    table = static(3000).assign(w=lambda t: np.where(t.x2 > 0, 5, 1))
    found = analyze(table, replace(STATIC, weights="w"), ADJUSTED).ate
    assert covers(found, 1 + np.sqrt(2 / np.pi) * 2 / 3) and not covers(found, 1)


@pytest.mark.parametrize("is_linked", [False, True])
def test_presentation_does_not_change_any_expert(is_linked):
    table, query = (
        linked(120, response=lambda g: 2.0 * (g > 0.4)) if is_linked else (static(150), STATIC)
    )
    table.loc[::17, "x1"] = np.nan
    changed = table.assign(a=1 - table.a, y=3 - 20 * table.y, x0=-table.x0, x2=1e4 * table.x2 + 7)
    other = replace(query, covariates=COVARIATES[::-1])
    if is_linked:
        other = replace(other, edges=query.edges.iloc[::-1, ::-1])
    before, after = (
        analyze(table, query, RANDOMISED),
        analyze(changed.sample(frac=1, random_state=0), other, RANDOMISED),
    )
    assert before.effect.kind == "conformal"
    for name, opinion in before.experts.items():
        assert after.experts[name].estimate / 20 == pytest.approx(opinion.estimate, abs=1e-6), name
    assert (after.ate or after.spillover).upper / 20 == pytest.approx(
        (before.ate or before.spillover).upper, abs=1e-5
    )


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("exposure", "summary"), [("fraction", np.mean), ("count", np.sum), ("any", np.max)]
)
def test_exposure_is_what_a_loop_over_the_edges_gives(exposure, summary, directed):
    table, query = linked(80)
    edges = np.random.default_rng(0).choice(table.id, (120, 2))
    arm, neighbours = dict(zip(table.id, table.a, strict=True)), {}
    for source, target in [*edges, *([] if directed else edges[:, ::-1])]:
        if source != target:
            neighbours.setdefault(target, set()).add(source)
    kept = table[table.id.isin(neighbours)]
    expected = np.array([summary([arm[other] for other in neighbours[unit]]) for unit in kept.id])
    study = build_spillover_study(
        table, replace(query, edges=edges, exposure=exposure, directed=directed, contrast=(0, 1))
    )
    np.testing.assert_allclose(study.exposure, expected[study.units.source_rows], atol=1e-8)
    assert f"{80 - len(kept)} units have no neighbour" in " ".join(study.units.notes)


def test_a_contrast_that_the_table_lacks_is_refused():
    table, query = linked()
    decided = table.assign(a=(table.x0 + 0.05 * table.x1**2 > 0).astype(int))
    revealing = table.assign(x1=table.exposure + 0.01 * table.x1)
    for rows, asked, reason in [
        (decided, STATIC, "decide the treatment"),
        (revealing, query, "decide the exposure"),
        (table.assign(a=(table.index % 9 == 0) * 1), query, "0.75 barely occurs"),
        (table[:40], STATIC, "too few"),
    ]:
        result = analyze(rows, asked, ADJUSTED)
        assert result.status == "unsupported" and reason in result.reason and not result.experts


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": [["u1", "nobody"]]}, "'nobody' at row 0, which is not in 'id'"),
        ({"edges": [["u1", "u2", "u3"]]}, "two columns"),
        ({"edges": [["u1", "u1"]]}, "No edge joins"),
        ({"unit": "exposure"}, "identifier of its own"),
        ({"unit": "x0"}, "one role"),
        ({"contrast": (0.5, 0.5)}, "two different values"),
        ({"contrast": (25, 75)}, "two different values"),
        ({"exposure": "count"}, "two different values"),
    ],
)
def test_a_bad_network_is_named(change, message):
    table, query = linked(60)
    with pytest.raises(ValueError, match=message):
        analyze(table, replace(query, **change), RANDOMISED)
