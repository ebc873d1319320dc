"""Small tables for the static, spillover and regime queries, made without our simulators."""

import numpy as np
import pandas as pd
from scipy.special import expit

from proximal_jax import Assumptions, RegimeQuery, SpilloverQuery, StaticQuery

ADJUSTED, RANDOMISED = Assumptions(hidden_confounding=False), Assumptions(randomised=True)
COVARIATES = ["x0", "x1", "x2"]
STATIC = StaticQuery(treatment="a", outcome="y", covariates=COVARIATES)
REGIME = RegimeQuery(outcome="y", covariates=COVARIATES)


def covariates(rng, n_rows):
    return pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=COVARIATES)


def static(n_rows=300, seed=0):
    """The effect averages 1, and the confounding is curved."""
    table = covariates(rng := np.random.default_rng(seed), n_rows)
    risk = np.sin(1.5 * table.x0) + np.abs(table.x1) - 0.8
    table["a"] = (rng.random(n_rows) < expit(risk)).astype(int)
    table["y"] = 1.5 * risk + table.a * (1 + table.x2) + rng.normal(size=n_rows)
    return table


def linked(n_rows=300, seed=0, response=lambda exposure: 2 * exposure):
    """A ring on which each unit has the two before it and the two after it as neighbours."""
    table = covariates(rng := np.random.default_rng(seed), n_rows)
    table["id"] = [f"u{i}" for i in range(n_rows)]
    table["a"] = rng.integers(2, size=n_rows)
    table["exposure"] = np.mean([np.roll(table.a, step) for step in (-2, -1, 1, 2)], axis=0)
    table["y"] = table.x0 + table.a + response(table.exposure) + rng.normal(size=n_rows)
    edges = pd.DataFrame(
        {"source": [*table.id] * 2, "target": [*np.roll(table.id, 1), *np.roll(table.id, 2)]}
    )
    query = SpilloverQuery(
        treatment="a",
        outcome="y",
        covariates=COVARIATES,
        unit="id",
        edges=edges,
        contrast=(0.25, 0.75),
    )
    return table, query


def regimes(mechanism, n_rows=600, seed=0):
    table = covariates(rng := np.random.default_rng(seed), n_rows)
    return table.assign(y=table.x0 + mechanism(table, rng.normal(size=n_rows)))
