import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.calibration.fitting import fit_rule, fit_widths
from experiments.calibration.records import Record
from proximal_jax.experts.proximal.panel import LEVEL_EXPERTS, SHAPE_EXPERTS
from proximal_jax.router.blend import weigh
from proximal_jax.router.calibration import read_calibration
from proximal_jax.weights.store import load_weights


def test_the_constants_were_fitted_on_the_shipped_weights():
    calibration, weights = read_calibration(), load_weights()
    assert calibration.weights_sha256 == weights.sha256, "Run `python -m experiments.calibrate`."
    assert all(
        calibration.network_range[k] <= most for k, most in vars(weights.card.capacity).items()
    )


@given(st.floats(200, 1e9), st.floats(50, 1e6))
def test_an_expert_far_from_the_bridge_has_no_pull(distance, rows):
    for trust in vars(read_calibration().rule).values():
        weights = weigh(np.array([*trust.values()]), np.full(len(trust), distance), np.array(rows))
        assert weights.sum() * np.sqrt(distance) < 0.01  # In the bridge's standard errors.


def test_fitting_finds_the_good_expert_and_the_true_spread():
    rng, levels, shapes = np.random.default_rng(0), len(LEVEL_EXPERTS), len(SHAPE_EXPERTS)

    def record():
        error, gaps = rng.normal(), 3 * rng.normal(size=levels)
        gaps[1] = rng.normal() - error  # As good as the bridge, and independent of it.
        return Record(
            np.array(512.0),
            np.full(4, error),
            gaps,
            np.zeros((shapes, 4)),
            np.zeros(levels),
            np.zeros(shapes),
            np.outer([1, 0, 0, 0], np.ones(4)),
        )

    records = [record() for _ in range(1500)]
    rule = fit_rule(records)
    weights = weigh(np.array([*rule.level.values()]), np.zeros(levels), np.array(512.0))
    np.testing.assert_allclose(weights, 0.5 * np.eye(levels)[1], atol=0.08)
    assert fit_widths(rule, 512, records).weights[0] == pytest.approx(0.5, rel=0.2)
