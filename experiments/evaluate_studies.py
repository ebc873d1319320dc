"""Static answers on the IHDP and LaLonde studies, beside EconML's at its defaults."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tyro

from experiments import command
from experiments.diagnostics.tables import frame_markdown
from proximal_jax import Assumptions, StaticQuery, analyze

Points = tuple[float, float, float]
Method = Callable[[pd.DataFrame, list[str]], Points]


def _ours(table: pd.DataFrame, names: list[str]) -> Points:
    query = StaticQuery(treatment="a", outcome="y", covariates=names)
    found = analyze(table, query, Assumptions(hidden_confounding=False)).ate
    return (found.estimate, found.lower, found.upper) if found else (np.nan,) * 3  # type: ignore[return-value]


def _peers() -> dict[str, Method]:
    try:
        from econml.dml import CausalForestDML, LinearDML
        from econml.dr import LinearDRLearner
    except ImportError as error:
        raise ValueError("This needs EconML: pip install 'proximal-jax[peers]'.") from error

    def method(kind: Any, **settings: Any) -> Method:
        def fit(table: pd.DataFrame, names: list[str]) -> Points:
            x = table[names].to_numpy(float)
            x = (x - x.mean(axis=0)) / x.std(axis=0)
            model = kind(random_state=0, **settings).fit(table.y, table.a, X=x)
            return float(model.ate(x)), *map(float, model.ate_interval(x))  # type: ignore[return-value]

        return fit

    return {
        "LinearDML": method(LinearDML, discrete_treatment=True),
        "LinearDRLearner": method(LinearDRLearner),
        "CausalForestDML": method(CausalForestDML, discrete_treatment=True),
    }


def _studies(data: Path) -> Iterator[tuple[str, pd.DataFrame, list[str], float]]:
    ihdp = pd.read_csv(data / "ihdp.csv.gz").rename(columns={"treatment": "a", "y_factual": "y"})
    for _, table in ihdp.groupby("replication"):
        yield "IHDP", table, [*table.filter(regex=r"^x\d")], (table.mu1 - table.mu0).mean()
    men = pd.read_csv(data / "lalonde.csv.gz").rename(columns={"trt": "a", "re78": "y"})
    names, is_trial = [*men.columns.drop(["sample", "a", "y"])], men["sample"] == "nsw"
    truth = men[is_trial].groupby("a").y.mean().diff().iloc[-1]
    yield "LaLonde, the trial", men[is_trial], names, truth
    for survey in ("psid", "cps"):
        table = men[(men["sample"] == survey) | (men.a == 1)]
        yield f"LaLonde, {survey.upper()} controls", table, names, truth


def evaluate(data: Path) -> None:
    """Print mean errors, 95% coverage and warm times. LaLonde's truth is the trial's difference.

    Args:
        data: A folder with ihdp.csv.gz and lalonde.csv.gz.
    """
    methods, studies, rows = {"analyze": _ours} | _peers(), [*_studies(data)], []
    for name, method in methods.items():
        method(*studies[-3][1:3])
        for study, table, names, truth in studies:
            began = time.perf_counter()
            estimate, lower, upper = method(table, names)
            scores = {
                "Refused": np.isnan(estimate),
                "MAE": abs(estimate - truth),
                "Coverage": np.nan if np.isnan(estimate) else lower <= truth <= upper,
                "Width": upper - lower,
                "Seconds": time.perf_counter() - began,
            }
            rows.append(pd.Series(scores, dtype=float, name=f"{study}: {name}"))
    print(frame_markdown("Study and method", pd.DataFrame(rows).groupby(level=0).mean(), "{:,.2f}"))


if __name__ == "__main__":
    command.run(lambda: tyro.cli(evaluate))
