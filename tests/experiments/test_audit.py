import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from experiments import audit
from experiments.audits import collect, datasets
from experiments.audits.measures import direct_measures, regression_measures
from experiments.audits.regression import r_squared
from prior.episode import InputShares


def gaussian(n_rows, leak=0.0, seed=0):
    """Each proxy explains half of the confounder. `leak` adds the two forbidden edges."""
    rng = np.random.default_rng(seed)
    x, u, z_error, w_error, noise, whim = rng.normal(size=(6, n_rows))
    z, w = u + z_error, u + w_error
    propensity = expit(1.6 * u + 1.2 * whim + leak * w_error)
    untreated = x + 2 * u + noise + leak * z_error
    blocks = {name: column[:, None] for name, column in zip("XUZW", (x, u, z, w), strict=True)}
    treatment, outcomes = rng.random(n_rows) < propensity, np.stack([untreated, untreated + 1])
    return datasets.Dataset(blocks, propensity, treatment, outcomes, InputShares(*rng.random(4)))


def test_the_regressor_learns_an_interaction_and_nothing_from_noise():
    x = np.random.default_rng(0).normal(size=(1000, 4))
    signal, noise = r_squared(x[:, :3], np.column_stack([x[:, 0] * x[:, 1], x[:, 3]]))
    assert signal > 0.7
    assert abs(noise) < 0.02


def test_overlap_and_the_naive_error_match_their_closed_forms():
    data = gaussian(100_000)
    found = direct_measures(data, floor=1e-6)
    assert found["inside"] == pytest.approx(2 * stats.norm.cdf(logit(0.95) / 2) - 1, abs=0.005)
    # By Stein's lemma, the arms' means of u differ by 4 x 1.6 x the logistic curve's mean slope.
    gap = 6.4 * stats.norm(0, 2).expect(stats.logistic.pdf)
    assert found["error_naive"] == pytest.approx(2 * gap / data.outcome.std(), abs=0.02)
    assert found["error_randomised"] < 0.02
    assert not found["is_clamped"]
    assert direct_measures(data, floor=0.01)["is_clamped"]


def test_the_regressions_find_a_leak_only_where_there_is_one():
    sound, leaky = (regression_measures(gaussian(1200, leak)) for leak in (0.0, 1.2))
    for proxy in "ZW":
        assert abs(sound[f"check_{proxy}"]) < 0.01
        assert min(sound[f"control_{proxy}"], leaky[f"check_{proxy}"]) > 0.1
        assert sound[f"mean_{proxy}"] == pytest.approx(0.5, abs=0.06)
    assert sound["error_XU"] < 0.1 < 0.5 < sound["error_X"]


def test_an_audit_writes_everything_and_resumes(tmp_path, monkeypatch, capsys):
    def draw(source, index):
        return None if index == 1 else gaussian(source.rows, seed=index)

    monkeypatch.setattr(datasets.Source, "draw", draw)
    monkeypatch.setattr(audit, "_GALLERY_ROWS", 1)
    options = {"datasets": 8, "regressed": 3, "rows": 64, "output": tmp_path}
    audit.audit(**options)
    first = capsys.readouterr().out
    assert "7 of 8 datasets were valid" in first and "(0.840)" in first
    assert len([*tmp_path.glob("b1*.png")]) == 8

    monkeypatch.setattr(audit, "save_figures", lambda *_: None)
    monkeypatch.setattr(collect, "regression_measures", lambda _: 1 / 0)
    audit.audit(**options)
    assert capsys.readouterr().out == first == (tmp_path / "report.md").read_text()
    with pytest.raises(ZeroDivisionError):  # Another prior gets none of those results.
        audit.audit(family="structured", **options)


@pytest.mark.parametrize("options", [{"datasets": 0}, {"regressed": 2000}, {"rows": 10}])
def test_an_impossible_audit_is_refused(options):
    with pytest.raises(ValueError, match="An audit needs"):
        audit.audit(**options)
