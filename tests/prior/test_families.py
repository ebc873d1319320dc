"""The contract that every family of causal models keeps."""

from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest

from prior import EpisodeShape, PaperFamilyConfig, PriorConfig, StructuredFamilyConfig
from prior.episode import NoiseKeys
from prior.generator import fast_key
from prior.paper import model as paper
from prior.sampler import FAMILIES, observe

CONFIG = PriorConfig(
    max_covariates=3,
    max_confounders=3,
    max_proxies=4,
    calibration_rows=512,
    paper=PaperFamilyConfig((32,), 5),
    structured=StructuredFamilyConfig(complications=0.3),
)
KEYS = jax.random.split(fast_key(jax.random.key(0)), 40)
NOISE, OTHER_NOISE = (NoiseKeys.split(fast_key(jax.random.key(seed))) for seed in (1, 2))
simulate = jax.jit(lambda model, keys: model.simulate(keys, 4000))
observe = jax.jit(observe, static_argnames=("config", "shape"))


@pytest.fixture(scope="module", params=FAMILIES)
def models(request):
    sample = jax.jit(partial(FAMILIES[request.param], config=CONFIG))
    return [sample(key) for key in KEYS]


@pytest.mark.parametrize(
    ("source", "untouched", "changed"),
    [
        (
            "treatment_proxies",
            ["covariates", "confounders", "outcome_proxies", "outcomes"],
            ["treatment_proxies", "propensity"],
        ),
        (
            "outcome_proxies",
            ["covariates", "confounders", "treatment_proxies", "propensity"],
            ["outcome_proxies", "outcomes"],
        ),
        ("treatment", ["treatment_proxies", "outcome_proxies", "outcomes"], []),
        ("outcomes", ["treatment_proxies", "outcome_proxies", "propensity"], ["outcomes"]),
        (
            "confounders",
            ["covariates"],
            ["treatment_proxies", "outcome_proxies", "propensity", "outcomes"],
        ),
    ],
)
def test_an_intervention_reaches_only_its_descendants(models, source, untouched, changed):
    intervened = NOISE._replace(**{source: getattr(OTHER_NOISE, source)})
    pairs = [(simulate(model, NOISE), simulate(model, intervened)) for model in models]

    def share_changed(name):
        return np.mean([not np.array_equal(getattr(a, name), getattr(b, name)) for a, b in pairs])

    assert [share_changed(name) for name in untouched] == [0] * len(untouched)
    assert all(share_changed(name) > 0.1 for name in changed)


def test_units_are_finite_standardised_and_padded_with_zeros(models):
    assert {int(model.dimensions.covariates) for model in models} == {0, 1, 2, 3}
    spreads = []
    for model in models:
        units = simulate(model, NOISE)
        assert model.valid
        assert all(np.isfinite(part).all() for part in units)
        assert 0.999e-3 <= units.propensity.min() <= units.propensity.max() <= 1 - 0.999e-3
        assert min(model.dimensions[2:]) >= model.dimensions.confounders
        for block, count in zip(units, model.dimensions, strict=False):
            assert not block[count:].any()
            spreads += [*np.std(block[:count], axis=1)]
    np.testing.assert_allclose(np.quantile(spreads, [0.1, 0.9]), 1, atol=0.1)


def test_replicated_effects_are_those_of_whole_units(models):
    effects = jax.jit(lambda model, covariates: model.effects(NOISE, covariates))
    for model in models:
        units = simulate(model, NOISE)
        expected = units.outcomes[1] - units.outcomes[0]
        assert np.isclose(effects(model, units.covariates), expected, atol=1e-3).mean() > 0.99


def test_more_rows_and_replicates_sharpen_the_same_model(models):
    few, many = EpisodeShape(64, 64, 16, 50), EpisodeShape(256, 256, 16, 5000)
    scores, ratios, same, shuffled = [], [], [], []
    for key, model in zip(KEYS, models, strict=True):
        rough, sharp = (observe(key, model, CONFIG, shape) for shape in (few, many))
        for name in ("covariates", "treatment_proxies", "outcome_proxies", "treatment", "outcome"):
            same.append(
                np.isclose(getattr(rough, name), getattr(sharp, name)[:64], atol=1e-3).mean()
            )
        np.testing.assert_allclose(rough.queries, sharp.queries, atol=1e-3)
        if sharp.cate_variance.min() > 1e-10:
            noise = np.sqrt(100 * sharp.cate_variance)
            scores += [*((rough.cate - sharp.cate) / noise)]
            shuffled += [*((rough.cate - sharp.cate[::-1]) / noise)]
            ratios.append(rough.cate_variance.mean() / (noise**2).mean())
    assert np.mean(same) > 0.999
    assert np.std(scores) == pytest.approx(1, abs=0.2)
    assert abs(np.mean(scores)) < 0.2
    assert np.median(ratios) == pytest.approx(1, abs=0.1)
    assert np.std(shuffled) > 2


def test_the_remix_scales_the_spread_of_effects_and_keeps_their_mean(models):
    if not isinstance(models[0], paper.PaperModel):
        pytest.skip("Only the paper's family remixes.")
    for model in models[:10]:
        raw, mixed, flat = (
            np.diff(
                simulate(replace(model, heterogeneity=np.float32(dial)), NOISE).outcomes, axis=0
            )[0]
            for dial in (1, 0.3, 0)
        )
        tolerance = 1e-4 * (1 + np.abs(raw).max())
        np.testing.assert_allclose(flat, flat[0], atol=tolerance)
        np.testing.assert_allclose(mixed, 0.3 * raw + 0.7 * flat, atol=tolerance)
        assert abs(flat[0] - raw.mean()) < 0.25 * raw.std() + tolerance


def test_complications_are_drawn_at_their_chance_and_reach_the_units():
    def drawn(key):
        model = FAMILIES["structured"](key, CONFIG)
        none = jax.tree.map(jax.numpy.zeros_like, model.complications)
        units, plain = (m.simulate(NOISE, 64) for m in (model, replace(model, complications=none)))
        present = (model.complications.rule > 0, model.covariate_basis.roughness.max() > 1)
        return (
            *present,
            abs(units.propensity - plain.propensity).max(),
            abs(units.outcomes - plain.outcomes).max(),
            model.complications.modulation[1, 0],
        )

    rule, rough, treatment, outcome, modulation = jax.lax.map(drawn, jax.random.split(KEYS[0], 300))
    assert (rule.mean(), rough.mean()) == pytest.approx((0.3, 0.3), abs=0.08)
    assert np.median(treatment[rule]) > 0.1 and np.median(outcome[modulation > 0]) > 0.1
    assert not outcome[modulation == 0].any()


def test_proxies_lean_neither_way_on_the_confounder():
    def leans(key):
        units = FAMILIES["structured"](key, CONFIG).simulate(NOISE, 256)
        return (units.outcome_proxies[0] * units.confounders[0]).mean() > 0

    assert jax.lax.map(leans, jax.random.split(KEYS[0], 400)).mean() == pytest.approx(0.5, abs=0.09)


def test_the_confounders_re_encoding_has_no_noise_of_its_own(models):
    if not isinstance(models[0], paper.PaperModel):
        pytest.skip("Only the paper's family re-encodes.")
    table = paper._blank_table(50, CONFIG).at[0].set(jax.random.normal(KEYS[0], (4, 50)))
    encode = jax.jit(lambda model, keys: model._run(keys, table, [paper.U_AUG])[1:])
    assert any(encode(model, NOISE).any() for model in models)
    for model in models:
        np.testing.assert_array_equal(encode(model, NOISE), encode(model, OTHER_NOISE))


def test_a_model_that_never_becomes_valid_gives_up_and_is_flagged():
    hopeless = replace(CONFIG, paper=replace(CONFIG.paper, dither=np.inf, max_attempts=3))
    model = jax.jit(partial(paper.sample_model, config=hopeless))(KEYS[0])
    episode = observe(KEYS[1], model, hopeless, EpisodeShape(8, 8, 2, 2))
    assert not episode.valid
    assert not any(np.any(part) for part in episode._replace(n_rows=0))
