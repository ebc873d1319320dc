from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy import stats

from experiments.configuration import read_config
from experiments.designs.mechanisms import VALIDATION, mechanism_case
from experiments.pretraining import banks
from experiments.pretraining.config import MechanismsConfig, PretrainingConfig
from experiments.pretraining.scores import query_scores, summarise, summarise_contraction
from proximal_jax.network.model import Prediction

SMOKE = read_config(PretrainingConfig, "smoke")
EDGES = np.linspace(-5, 5, 201)


def test_the_papers_bank_has_its_size_and_fits_the_network():
    bank = banks.mechanism_bank(read_config(PretrainingConfig, "paper"))
    assert len(bank) == 40 * len(VALIDATION)
    episode = bank[13]
    case = mechanism_case("subtypes", banks.FIRST_SEED + 1, n_rows=2048, replicates=10_000)
    assert (episode.n_rows, episode.queries.shape) == (2048, (128, 10))
    np.testing.assert_allclose(episode.cate, case.cate, rtol=1e-6)
    roles = ("covariates", "treatment_proxies", "outcome_proxies")
    for role, count in zip(roles, episode.n_columns, strict=True):
        np.testing.assert_allclose(getattr(episode, role)[:, :count], case.roles[role], rtol=1e-6)
        assert not getattr(episode, role)[:, count:].any()


def test_the_bank_ignores_the_seed_and_how_training_targets_are_made():
    other = replace(SMOKE, seed=7, episodes=replace(SMOKE.episodes, replicates=1))
    np.testing.assert_equal([*banks.mechanism_bank(other)], [*banks.mechanism_bank(SMOKE)])
    with pytest.raises(ValueError, match="at least 1"):
        MechanismsConfig(episodes=0)


def test_contraction_is_summarised_by_context_size():
    assert banks.context_sizes(100) == [16, 32, 64, 100]
    bank = banks.contraction_bank(banks.mechanism_bank(SMOKE), SMOKE)
    rows = np.array([[episode.n_rows] for episode in bank], float)
    scores = {"variance": 1 / rows, "first_posterior": rows, "first_edges": rows, "target": rows}
    summary = summarise_contraction(scores, [16, 32, 64])
    assert (len(bank), summary["sd_16"], summary["sd_64"]) == (6, 0.25, 0.125)
    assert summary["masses"].ravel().tolist() == summary["edges"].ravel().tolist() == [16, 32, 64]


def test_the_banks_episodes_take_the_lengths_in_turn():
    mechanisms = MechanismsConfig(episodes=48, replicates=2, lengths=(20, 40, 500))
    bank = banks.mechanism_bank(replace(SMOKE, mechanisms=mechanisms))
    assert [episode.n_rows for episode in bank] == np.repeat([20, 40, 64, 20], 12).tolist()


@pytest.mark.parametrize(("claimed_sd", "centre", "scale"), [(0.4, 0, 1), (0.2, -0.7, 1.6)])
def test_normal_posteriors_get_their_closed_form_scores(claimed_sd, centre, scale):
    rng = np.random.default_rng(0)
    mean = rng.normal(0, 0.6, (40, 100))
    target = mean + rng.normal(0, 0.4, mean.shape)
    masses = np.diff(stats.norm.cdf(centre + scale * EDGES, mean[..., None], claimed_sd))
    grid = (np.full(mean.shape, x, float) for x in (centre, scale))
    score = jax.jit(lambda prediction, target: query_scores(prediction, EDGES, target, 0 * target))
    scores = score(Prediction(np.log(masses + 1e-30), *grid), target)
    summary, ratio = summarise(jax.device_get(scores)), claimed_sd / 0.4
    expected = {
        "sd_over_rmse": ratio,
        "coverage_90": 2 * stats.norm.cdf(1.645 * ratio) - 1,
        "coverage_50_median": 2 * stats.norm.cdf(0.6745 * ratio) - 1,
        "width_90": 2 * 1.645 * claimed_sd,
        "crps": np.hypot(claimed_sd, 0.4) * np.sqrt(2 / np.pi) - claimed_sd / np.sqrt(np.pi),
        "npehe_median": 0.4 / np.hypot(0.6, 0.4),
        "shape_r2_median": 0.36 / 0.52,
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected, rel=0.05)
    assert summary["ate_rmse"] == pytest.approx(0.04, rel=0.3)
