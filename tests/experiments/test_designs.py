from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from experiments.designs import sources
from experiments.designs.from_prior import prior_case
from experiments.designs.prefixes import PairedColumns, prefix_case, simulated_table
from experiments.designs.published import published_case
from experiments.designs.semi_synthetic import CELLS, semi_synthetic_case
from prior import FamilyWeights, PriorConfig


def gaussian_table(n_rows):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 10))).add_prefix("x")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    gaussian_table(62_000).round(3).to_csv(folder / "gaussian.csv", index=False)
    return folder


def slope(outcome, regressors, instruments=None):
    """The first regressor's coefficient, by least squares or with as many instruments."""
    x, z = (
        np.column_stack([*columns, np.ones(len(outcome))])
        for columns in (regressors, instruments or regressors)
    )
    return np.linalg.solve(z.T @ x, z.T @ outcome)[0]


def blocks(case):
    names = ("outcome", "treatment", "covariates", "treatment_proxies", "outcome_proxies")
    return [case.roles[name] for name in names]


@pytest.mark.parametrize("cell", ["linear-high-high", "nonlinear-high-high"])
def test_the_stated_bridge_recovers_the_effect_where_adjustment_fails(folder, cell):
    case = semi_synthetic_case("gaussian", cell, 0, n_rows=60_000, sources=folder)
    y, a, x, z, w = blocks(case)

    def basis(x):
        pairs = [x[:, i] * x[:, j] for i in range(5) for j in range(i + 1)]
        return np.column_stack([x, np.sin(x), np.arcsinh(x), *pairs])

    coefficients = np.linalg.lstsq(np.c_[basis(case.queries), np.ones(256)], case.cate)[0]
    cate = np.c_[basis(x), np.ones(len(x))] @ coefficients
    assert (cate.mean(), cate.std()) == pytest.approx((0.5, 1), abs=0.1)
    assert case.ate == pytest.approx(cate.mean(), abs=0.005)
    untreated, w = y - a * cate, np.sinh(w) if cell.startswith("non") else w
    assert abs(slope(untreated, [a, basis(x), w], [a, basis(x), z])) < 0.05  # four standard errors
    assert slope(untreated, [a, basis(x)]) > 1


@pytest.mark.parametrize(("proxies", "reliability"), [("low", 0.2), ("high", 0.8)])
def test_proxies_have_the_stated_reliability(folder, proxies, reliability):
    case = semi_synthetic_case(
        "gaussian", f"linear-low-{proxies}", 0, n_rows=60_000, sources=folder
    )
    *_, x, z, w = blocks(case)
    x = np.c_[x, np.ones(len(x))]
    z, w = (block - x @ np.linalg.lstsq(x, block)[0] for block in (z, w))
    correlations = np.linalg.svd(np.linalg.qr(z)[0].T @ np.linalg.qr(w)[0])[1]
    np.testing.assert_allclose(correlations, reliability, atol=0.03)


def test_cells_are_paired_and_contexts_are_nested(folder):
    def draw(cell, seed=0, n_rows=128):
        return semi_synthetic_case("gaussian", cell, seed, n_rows=n_rows, sources=folder)

    first = draw("linear-low-low")
    for name, cell in CELLS.items():
        case, longer = draw(name), draw(name, n_rows=8192)
        np.testing.assert_array_equal(case.roles["covariates"], first.roles["covariates"])
        np.testing.assert_allclose(longer.cate, case.cate)
        assert np.allclose(case.cate, first.cate) == (cell.family == "linear")
        for role, values in case.roles.items():
            np.testing.assert_allclose(longer.roles[role][:128], values, atol=1e-12)
    assert np.array_equal(draw("linear-low-high").roles["outcome"], first.roles["outcome"])
    assert not np.allclose(draw("linear-low-low", seed=1).queries, first.queries)
    with pytest.raises(ValueError, match="not 70000"):
        draw("linear-low-low", n_rows=70_000)


def test_a_source_from_openml_is_cleaned_on_its_calibration_rows(monkeypatch):
    table, asked = gaussian_table(4000), []
    table.iloc[:200], table.iloc[200] = np.nan, 1e9
    junk = {"flag": np.arange(4000) % 2, "text": "a", "sparse": np.arange(4000).clip(3600)}

    def fetch(name, as_frame):
        asked.append(name)
        return SimpleNamespace(frame=table.assign(**junk).iloc[:, len(asked) - 1 :])

    monkeypatch.setattr(sources, "fetch_openml", fetch)
    calibration, pool = sources.load_source.__wrapped__("heloc")
    assert asked == ["heloc"] and len(sources.source_names()) == 12
    np.testing.assert_allclose(calibration.std(axis=0), 1)
    np.testing.assert_allclose(pool.std(axis=0), 1, atol=0.1)
    with pytest.raises(ValueError, match="9 numeric columns"):
        sources.load_source.__wrapped__("heloc")


@pytest.mark.parametrize(
    ("name", "proximal", "adjusted"),
    [
        ("zivich-unconfounded", -1.0, -1.0),
        ("zivich-valid", -1.0, -0.735),
        ("zivich-invalid", -1.9, -0.738),
        ("sverdrup-cui", 1.133, 1.239),
    ],
)
def test_published_simulations_give_the_published_estimates(name, proximal, adjusted):
    case = published_case(name, 0, n_rows=300_000)
    y, a, x, z, w = blocks(case)
    # The invalid scenario's published bias is a mean at 500 rows, and not the limit.
    reach = 0.12 if name == "zivich-invalid" else 0.03
    assert slope(y, [a, x, w], [a, x, z]) == pytest.approx(proximal, abs=reach)
    assert slope(y, [a, x, z, w]) == pytest.approx(adjusted, abs=0.03)
    assert case.ate == pytest.approx(1.1331 if name == "sverdrup-cui" else -1, abs=1e-4)


def test_a_prefix_is_scored_on_its_own_references_which_stay_hidden():
    table = simulated_table("simulated-strong-high", 0)
    case = prefix_case(table, PairedColumns(), n_rows=600)
    y, a, x, z, w = blocks(case)
    assert case.ate == pytest.approx((table.R1 - table.R0)[:600].mean())
    assert slope(y, [a, x, w], [a, x, z]) == pytest.approx(case.ate, abs=0.1)
    assert slope(y, [a, x]) < case.ate - 0.5
    for columns, rows, message in [
        (PairedColumns(covariates=("R1",)), 10, "R1 cannot also have a role"),
        (PairedColumns(outcome="light"), 10, "no column light"),
        (PairedColumns(), 1001, "no prefix of 1001"),
    ]:
        with pytest.raises(ValueError, match=message):
            prefix_case(table, columns, n_rows=rows)


def test_tables_from_the_prior_are_nested_and_unpadded():
    config = PriorConfig(FamilyWeights(0, 1), 3, 2, 3, calibration_rows=128)
    short, other, long = (prior_case(config, s, n_rows=n) for s, n in [(0, 64), (1, 64), (0, 256)])
    for role, values in short.roles.items():
        np.testing.assert_array_equal(long.roles[role][:64], values)
        assert np.all(long.roles[role].std(axis=0) > 0)
    assert np.array_equal(short.cate, long.cate) and not np.array_equal(short.cate, other.cate)
