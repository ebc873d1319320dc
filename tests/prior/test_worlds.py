import numpy as np
import pytest

from experiments.designs.worlds import world_case
from prior.worlds.sampler import STREAMS, UNANSWERABLE, sample_world
from proximal_jax import analyze


def test_streams_differ_and_held_out_families_stay_out():
    outcomes = {
        float(sample_world(stream, "static/linear", 0, 64).outcome[0]) for stream in STREAMS
    }
    assert len(outcomes) == len(STREAMS)
    with pytest.raises(ValueError, match="held out"):
        sample_world("tuning", "spillover/nonmonotone", 0, 64)
    with pytest.raises(ValueError, match="held out"):
        sample_world("development", "static/stepped", 0, 64)


@pytest.mark.parametrize(
    "scenario",
    ["static/nonlinear", "static/varied_trial", "spillover/varied", "spillover/small_world"],
)
def test_a_long_table_shows_the_effect_that_is_recorded(scenario):
    cases = [world_case("development", scenario, seed, (4000, 4000)) for seed in range(4)]
    results, truths = (
        [analyze(*question) for question, _ in cases],
        [truth.effect for _, truth in cases],
    )
    np.testing.assert_allclose(
        [(r.ate or r.spillover).estimate for r in results], truths, atol=0.17
    )
    assert np.abs(truths).max() > 0.5


def test_a_long_table_shows_the_split_that_is_recorded():
    question, truth = world_case("development", "regime/intercept", 0, (4000, 4000))
    found = analyze(*question).regime
    assert found.variable == f"x{truth.split_column}"
    assert abs(found.threshold - truth.threshold) < 0.05 * question.table[found.variable].std()


@pytest.mark.parametrize("scenario", [*UNANSWERABLE, "static/linear", "spillover/threshold"])
def test_the_unanswerable_are_refused_and_the_rest_answered(scenario):
    results = [analyze(*world_case("development", scenario, seed)[0]) for seed in range(15)]
    refused = np.mean([result.status != "answer" for result in results])
    assert refused == pytest.approx(float(scenario in UNANSWERABLE), abs=0.2)
