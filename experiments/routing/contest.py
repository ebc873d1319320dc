"""Whether the router earns its place in a class of query, on the tuning stream."""

from typing import Any

import numpy as np
import pandas as pd

from experiments.routing.banks import joined, picked
from experiments.routing.conformal import conformal_quantile
from experiments.routing.examples import Example
from experiments.routing.policies import INCUMBENT, ROUTER, fit_policies, verdicts
from proximal_jax.router.learned.brief import CLUES, Brief
from proximal_jax.router.learned.store import Router

FALSE_SPLITS = 0.05
_MOST_SACRIFICED = 1.1
_CLEAR = 2.0
"""Standard errors of the paired difference. A tie leaves the simpler method in place."""


def bic_rule(briefs: Brief) -> tuple[np.ndarray, np.ndarray]:
    """The evidence for the best split in the mean, and its column."""
    is_finalist, evidence = (briefs.clues[..., CLUES.index(n)] for n in ("is_finalist", "evidence"))
    evidence = np.where(is_finalist, evidence, -np.inf)
    return evidence.max(axis=1), evidence.argmax(axis=1)


def _regime_errors(router: Router, bank: Example) -> pd.DataFrame:
    """Wrong structures, with both rules held to the same share of false splits."""
    change, truth = verdicts(router, bank.brief).change, bank.labels.split_column
    rules = {
        ROUTER: (change.logit, change.log_columns.argmax(axis=1)),
        INCUMBENT: bic_rule(bank.brief),
    }

    def is_wrong(evidence: np.ndarray, column: np.ndarray) -> np.ndarray:
        critical = conformal_quantile(evidence[truth < 0], 1 - FALSE_SPLITS)
        return np.where(evidence > critical, column, -1) != truth

    return pd.DataFrame({name: is_wrong(*rule) for name, rule in rules.items()}, dtype=float)


def _effect_errors(router: Router, bank: Example) -> pd.DataFrame:
    """Each half is scored by policies that were fitted to the other."""
    rows = np.arange(len(bank.brief.query))
    scored = (
        fit_policies(router, picked(bank, rows[1 - half :: 2]))(picked(bank, held)).set_axis(held)
        for half, held in enumerate([rows[::2], rows[1::2]])
    )
    return pd.concat(scored).sort_index()


def contest(router: Router, query: str, groups: list[Example]) -> dict[str, Any]:
    """`groups` has one bank for each scenario.

    To win, the router must have the least mean error, and clearly less than the product has
    without it. With effects, it may not pay for that in any one scenario.
    """
    errors = (_regime_errors if query == "regime" else _effect_errors)(router, joined(groups))
    means, gain = errors.mean(), errors[INCUMBENT] - errors[ROUTER]
    rivals = means[~means.index.str.startswith(ROUTER)]
    each = errors.groupby(
        np.repeat(range(len(groups)), [len(x.brief.query) for x in groups])
    ).mean()
    worst = np.nan if query == "regime" else (each[ROUTER] / each[INCUMBENT]).max()
    is_ahead = means[ROUTER] < rivals.min() and gain.mean() > _CLEAR * gain.sem()
    return {
        ROUTER: means[ROUTER],
        INCUMBENT: means[INCUMBENT],
        "Worst scenario's ratio": worst,
        "Best rival": rivals.idxmin(),
        "Its error": rivals.min(),
        "Wins": is_ahead and not worst > _MOST_SACRIFICED,
    }
