"""A known effect laid over real sensor readings (section 5.8 of the CWFM paper).

The data are UCI's Appliances Energy Prediction (Candanedo, Feldheim and Deramaix, 2017).
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import zscore

from experiments.designs.worlds import Question
from proximal_jax.contract.queries import Assumptions, StaticQuery


def appliance_cases(
    readings: pd.DataFrame,
    names: Sequence[str],
    units: int,
    count: int,
    seed: int,
    *,
    is_test: bool,
) -> Iterator[tuple[Question, float]]:
    """Each with its rows' average effect. Tests take the odd rows, and calibration the even."""
    x, energy = (
        zscore(readings[[*names]].to_numpy()),
        zscore(np.log(readings.Appliances.to_numpy())),
    )
    chance = expit(0.6 * x[:, 0] - 0.5 * x[:, 4] + 0.4 * x[:, 3])
    effect = 0.6 + 0.4 * np.tanh(x[:, 1]) - 0.2 * x[:, 7]
    rng = np.random.default_rng(seed)
    for _ in range(count):
        rows = rng.choice(np.arange(is_test, len(x), 2), units, replace=False)
        table = pd.DataFrame(x[rows], columns=names).assign(a=rng.random(units) < chance[rows])
        table["y"] = energy[rows] + table.a * effect[rows]
        query = StaticQuery(treatment="a", outcome="y", covariates=[*rng.permutation(names)])
        yield Question(table, query, Assumptions(hidden_confounding=False)), effect[rows].mean()
