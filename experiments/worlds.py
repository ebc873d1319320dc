"""Score `analyze` on the simulated static, spillover and regime questions."""

from typing import Any

import pandas as pd
import tyro
from tqdm import tqdm

from baselines.one_split import one_split
from experiments import command
from experiments.designs.worlds import PAPER_UNITS, world_case
from experiments.diagnostics.tables import markdown
from prior.worlds.sampler import SCENARIOS, Stream
from proximal_jax import RegimeQuery, analyze
from proximal_jax.study.regime import build_regime_study


def _scores(stream: Stream, scenario: str, seed: int, units: tuple[int, int]) -> dict[str, float]:
    (table, query, assumptions), truth = world_case(stream, scenario, seed, units)
    result = analyze(table, query, assumptions)
    scores: dict[str, Any] = {"Refused": result.reason is not None}
    if effect := result.ate or result.spillover:
        assert effect.lower is not None and effect.upper is not None
        scores |= {
            "MAE": abs(effect.estimate - truth.effect),
            "95% coverage": effect.lower <= truth.effect <= effect.upper,
            "Width": effect.upper - effect.lower,
            "Linear MAE": abs(result.experts["linear"].estimate - truth.effect),
        }
    if result.regime and isinstance(query, RegimeQuery):
        variable = f"x{truth.split_column}" if truth.split_column >= 0 else None
        scores["Right structure"] = result.regime.variable == variable
        scores["One-split baseline"] = one_split(build_regime_study(table, query)) == variable
    return {name: float(score) for name, score in scores.items()}


def worlds(
    scenarios: tuple[str, ...] = (*SCENARIOS,),
    stream: Stream = "development",
    tables: int = 200,
    units: tuple[int, int] = PAPER_UNITS,
) -> None:
    """Print each scenario's mean scores. Errors and coverage are among the answers.

    Args:
        scenarios: Such as static/linear or regime/strong.
        stream: Each has seeds of its own.
        tables: How many each scenario has.
        units: The fewest and the most in a table.
    """
    if tables < 1 or not 2 <= units[0] <= units[1]:
        raise ValueError("Give at least one table, and rising --units of at least 2.")
    means = {
        name: pd.DataFrame(_scores(stream, name, seed, units) for seed in range(tables)).mean()
        for name in tqdm(scenarios)
    }
    print(
        markdown("Scenario", {name: x.map("{:.3f}".format).to_dict() for name, x in means.items()})
    )


if __name__ == "__main__":
    command.run(lambda: tyro.cli(worlds))
