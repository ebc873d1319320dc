import numpy as np
import pytest

from experiments.designs.mechanisms import HELD_OUT, VALIDATION, draw_mechanism, mechanism_case
from experiments.designs.mechanisms.mechanism import Streams

NAMES = [*VALIDATION, *HELD_OUT]


def largest_z_score(residual, instruments):
    moments = residual[:, None] * np.column_stack([np.ones(len(residual)), instruments])
    return np.abs(moments.mean(axis=0) / moments.std(axis=0)).max() * np.sqrt(len(residual))


@pytest.mark.parametrize("name", NAMES)
def test_a_longer_table_extends_a_shorter_one(name):
    short, long = (mechanism_case(name, 3, n_rows=n, replicates=20) for n in (50, 200))
    for role, column in short.roles.items():
        np.testing.assert_allclose(column, long.roles[role][:50], rtol=1e-10, atol=1e-12)
    np.testing.assert_array_equal(short.cate, long.cate)
    assert not np.array_equal(short.cate, mechanism_case(name, 4, n_rows=50, replicates=20).cate)


@pytest.mark.parametrize("name", NAMES)
def test_an_intervention_reaches_only_what_the_proximal_graph_allows(name):
    mechanism = draw_mechanism(name, 0)
    units = mechanism.simulate(500)

    def moved_by(variable):
        other = mechanism.simulate(500, Streams(**{variable: 99}))._asdict()
        return {part for part, x in units._asdict().items() if not np.array_equal(x, other[part])}

    assert moved_by("treatment_proxies") == {"treatment_proxies", "treatment"}
    assert moved_by("outcome_proxies") - {"outcomes"} == {"outcome_proxies"}
    assert moved_by("treatment") == {"treatment"}
    assert moved_by("confounders") == {*units._fields} - {"covariates"}


@pytest.mark.parametrize("name", NAMES)
def test_targets_are_the_mean_difference_of_potential_outcomes(name):
    mechanism = draw_mechanism(name, 1)
    units = mechanism.simulate(20_000)
    cate, _ = mechanism.targets(units.covariates, 1)
    individual = units.outcomes[1] - units.outcomes[0]
    # The added noise keeps the test well defined where the two agree exactly.
    individual += np.random.default_rng(0).normal(0, 1e-3, len(cate))
    instruments = np.column_stack([units.covariates, np.abs(units.covariates[:, 0])])
    assert largest_z_score(individual - cate, instruments) < 4.5
    assert largest_z_score(individual - cate.mean(), instruments) > 6


def test_the_stated_variance_is_that_of_the_targets():
    rough, fine = (mechanism_case("wages", 0, n_rows=1, replicates=k) for k in (100, 10_000))
    assert 0.6 < np.mean((rough.cate - fine.cate) ** 2 / rough.cate_variance) < 1.5


@pytest.mark.parametrize("name", NAMES)
def test_adjusting_for_the_covariates_alone_is_biased(name):
    biases = []
    for seed in range(5):
        units = draw_mechanism(name, seed).simulate(3000)
        design = np.column_stack([units.treatment, np.ones(3000), units.covariates])
        biases.append(np.linalg.lstsq(design, units.outcomes[0])[0][0] / units.outcome.std())
        assert 0.15 < units.treatment.mean() < 0.85
    assert np.median(np.abs(biases)) > 0.15  # Sampling error is 0.04.


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", HELD_OUT)
def test_the_bridge_solves_its_integral_equation(name, seed):
    mechanism = draw_mechanism(name, seed, 3, 3, 4)
    units = mechanism.simulate(40_000)
    x, u, z, w, a, _ = units
    bridge = np.where(a, mechanism.bridge(x, w, 1), mechanism.bridge(x, w, 0))
    given = np.column_stack([x, z, u, u * u[:, :1], u * x[:, :1]])
    instruments = np.column_stack([given, a, a[:, None] * given])
    assert largest_z_score(units.outcome - bridge, instruments) < 4.5
    design = np.column_stack([np.ones(len(a)), x, w, a, a[:, None] * np.hstack([x, w])])
    regression = design @ np.linalg.lstsq(design, units.outcome)[0]
    assert largest_z_score(units.outcome - regression, instruments) > 10


def test_dimensions_follow_the_laws_of_the_prior():
    draws = [draw_mechanism("frailty", seed).dimensions for seed in range(2000)]
    x, u, z, w = np.array(draws).T
    np.testing.assert_allclose([x.mean(), u.mean(), z.mean(), w.mean()], [5.5, 4, 7, 7], atol=0.2)
    assert x.min() == 1 and (np.minimum(z, w) >= u).all() and np.max(draws) == 10


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("frail", {}, "choose from frailty"),
        ("frailty", {"max_proxies": 3}, "max_confounders <= max_proxies"),
        ("frailty", {"replicates": 0}, "at least 1"),
    ],
)
def test_bad_settings_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        mechanism_case(name, 0, n_rows=10, **options)
