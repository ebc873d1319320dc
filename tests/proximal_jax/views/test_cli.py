import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from proximal_jax import ProximalCATE, ProximalFM
from proximal_jax.views.cli import main
from tests.tables import messy


def command(path, roles, *more):
    options = ([f"--{role.replace('_', '-')}", *np.atleast_1d(x)] for role, x in roles.items())
    return [
        str(word) for word in ["estimate", path, *(w for option in options for w in option), *more]
    ]


@pytest.fixture
def path(tmp_path):
    messy()[0].to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_estimate_gives_the_python_answer(path, capsys):
    table, roles = messy()
    model, effects = ProximalFM().fit(table, **roles), path.with_name("effects.csv")
    assert main(command(path, roles, "--method", "network", "--json", "--effects", effects)) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["status"] == "answer"
    assert report["ate"] == {
        "estimate": pytest.approx(model.ate().estimate),
        "lower": None,
        "upper": None,
        "kind": None,
    }
    np.testing.assert_allclose(pd.read_csv(effects).effect, model.predict(table), atol=1e-5)


def test_the_default_method_takes_clusters_and_weights(path, capsys):
    table, roles = messy()
    table = table.assign(site=[f"s{row % 40}" for row in table.index], wt=1 + table.index % 3)
    table.to_csv(path, index=False)
    roles |= {"clusters": "site", "weights": "wt"}
    assert main(command(path, roles, "--json")) == 0
    expected = vars(ProximalCATE().fit(table, **roles).ate())
    assert json.loads(capsys.readouterr().out)["ate"] == pytest.approx(expected)


def test_a_dry_run_applies_the_gates(path, capsys):
    table, roles = messy()
    table[["z0", "z1"]] = np.random.default_rng(6).normal(size=(len(table), 2))
    table.to_csv(path, index=False)
    assert main(command(path, roles, "--dry-run")) == 3
    assert "no association" in capsys.readouterr().out


def test_bad_input_exits_2_and_a_refusal_exits_3(path, capsys):
    roles, before = messy()[1], path.read_bytes()
    assert main(command(path, roles | {"outcome": "yy"})) == 2
    assert main(command(path, roles, "--effects", path)) == 2
    assert main(command(path.with_name("absent.csv"), roles)) == 2
    assert main(command(path, roles, "--checkpoint", path)) == 2
    assert main(command(path, roles, "--method", "network", "--weights", "flag")) == 2
    assert path.read_bytes() == before
    assert capsys.readouterr().out == ""
    assert main(command(path, roles, "--json", "--method", "network", "--checkpoint", path)) == 3
    assert json.loads(capsys.readouterr().out)["status"] == "model_unavailable"


def test_a_dry_run_says_what_would_be_done(path, capsys):
    assert main(command(path, messy()[1], "--dry-run")) == 0
    assert "set to the mean" in capsys.readouterr().out


def test_the_demo_is_nearer_the_truth_than_the_naive_estimate(capsys):
    assert main(["demo"]) == 0
    [line] = [x for x in capsys.readouterr().out.splitlines() if x.startswith("all patients")]
    truth, naive, ours = map(float, line.split()[2:])
    assert abs(ours - truth) < abs(naive - truth) / 3


def test_the_catheterisation_table_is_analysed_whole(rhc_path, rhc_roles, capsys):
    assert main(command(rhc_path, rhc_roles, "--json", "--method", "network")) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["n_rows"], report["n_treated"], len(report["columns"]["covariates"])) == (
        5735,
        2184,
        47,
    )
    assert len(report["reductions"]) == 1
    assert -4.26 < report["ate"]["estimate"] < 0


def test_help_does_not_load_jax():
    code = "import sys, proximal_jax.views.cli; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
