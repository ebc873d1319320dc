import json

import pytest

from proximal_jax import analyze
from proximal_jax.views.cli import main
from tests.linked import ADJUSTED, REGIME, STATIC, linked
from tests.tables import confounded

ROLES = 'treatment = "a"\noutcome = "Y"\ncovariates = ["x0", "x1", "x2"]\n'
DECLARED = "[assumptions]\nhidden_confounding = false\n"
NETWORK = 'unit = "id"\nedges = "edges.csv"\ncontrast = [0.25, 0.75]\n'
TABLE, SPILLOVER = linked(150)


@pytest.fixture
def ask(tmp_path, capsys):
    def run(text, table=TABLE):
        table.to_csv(tmp_path / "table.csv", sep=";", decimal=",", index=False)
        SPILLOVER.edges.to_csv(tmp_path / "edges.csv", index=False)
        (tmp_path / "query.toml").write_text(text)
        code = main(
            [
                "analyze",
                str(tmp_path / "table.csv"),
                "--query",
                str(tmp_path / "query.toml"),
                "--json",
            ]
        )
        out, error = capsys.readouterr()
        return code, json.loads(out) if out else error

    return run


@pytest.mark.parametrize(
    ("text", "query", "field"),
    [
        (f'class = "static"\n{ROLES}{DECLARED}', STATIC, "ate"),
        (f'class = "spillover"\n{ROLES}{NETWORK}{DECLARED}', SPILLOVER, "spillover"),
        (
            'class = "regime"\noutcome = "y"\n'
            'covariates = ["x0", "x1", "x2"]\ncandidates = ["X0", "X1", "X2"]',
            REGIME,
            "diagnostics",
        ),
    ],
)
def test_files_give_pythons_answer(ask, text, query, field):
    code, found = ask(text)
    assert code == 0
    expected = analyze(TABLE, query, ADJUSTED).to_dict()[field]
    expected.pop("router", None)
    assert {name: found[field][name] for name in expected} == pytest.approx(expected)


def test_a_proximal_query_runs_from_a_file_too(ask):
    table, roles, _ = confounded(400, 7)
    text = 'class = "proximal"\n' + "".join(f"{k} = {json.dumps(v)}\n" for k, v in roles.items())
    assert ask(text, table)[1]["ate"]["estimate"] == pytest.approx(1, abs=0.5)
    assert ask(f"{text}[assumptions]\ncompleteness = false", table)[0] == 3


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ('class = "temporal"\nlags = 3', "out_of_scope"),
        (f'class = "static"\n{ROLES}', "not_identified"),
    ],
)
def test_a_refusal_exits_with_3(ask, text, status):
    code, found = ask(text)
    assert (code, found["status"], found["ate"]) == (3, status, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROLES, "needs a class"),
        ('class = "static"\noutcome = "y"', "lacks treatment"),
        (f'class = "static"\n{ROLES}[assumptions]\nrandomized = true', "Use randomised"),
        (f'class = "static"\n{ROLES}[assumptions]\nrandomised = "false"', "without quotes"),
        (f'class = "static"\n{ROLES}clusters = 3', "clusters must be in quotes"),
        (f'class = "spillover"\n{ROLES}{NETWORK}edge_columns = ["from", "to"]', "no column 'from'"),
        ("class = ", "Cannot use the query"),
    ],
)
def test_a_mistake_in_the_query_is_named(ask, text, message):
    code, error = ask(text)
    assert code == 2 and message in error
