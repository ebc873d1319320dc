import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_catheterisation_example_runs_from_the_raw_file(rhc_path, capsys):
    runpy.run_path(str(EXAMPLES / "catheterisation.py"))["main"](rhc_path)
    printed = capsys.readouterr().out
    assert "5,735, of which 2,184 treated" in printed
    assert "515 missing values" in printed
    assert "Risk of death by day 30: +0.0" in printed
