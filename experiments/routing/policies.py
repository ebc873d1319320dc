"""Every expert and every way of combining them, on the same briefs."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from baselines import aggregators
from baselines.aggregators import Weights
from experiments.routing.banks import joined, picked
from experiments.routing.examples import Example
from proximal_jax.router.learned.brief import CLASSES, EXPERTS, Brief
from proximal_jax.router.learned.store import Router
from proximal_jax.router.learned.verdict import Verdict

ROUTER, COMPILED, INCUMBENT = "Router", "Router, compiled only", "Without the router"
SHALLOW, FIXED = "Shallow risk selector", "Best fixed expert"
_BATCH = 64
_TEMPERATURES = np.geomspace(0.25, 4, 9)


def verdicts(router: Router, briefs: Brief) -> Verdict:
    """In batches of one size, so that one program serves."""
    count = len(briefs.query)
    rows = np.resize(np.arange(count), (-(-count // _BATCH), _BATCH))
    return picked(joined(router(picked(briefs, batch)) for batch in rows), slice(count))


def expert_errors(bank: Example) -> aggregators.Errors:
    """Signed, and in the simulator's units."""
    return (bank.brief.opinions.effects - bank.labels.effect[:, None]) * bank.labels.unit[:, None]


def _tempered(weights: Weights, temperature: np.ndarray) -> Weights:
    powers = weights.astype(float) ** (1 / temperature[..., None])
    return powers / powers.sum(axis=-1, keepdims=True)


def fit_policies(
    router: Router, tuning: Example, training: Example | None = None
) -> Callable[[Example], pd.DataFrame]:
    """A function from a bank to each method's absolute errors. Experts' names are in lower case.

    Where an expert was not run on a question, the reference expert stands in for it.
    """
    errors, briefs = expert_errors(tuning), tuning.brief
    tried = _tempered(verdicts(router, briefs).weights, _TEMPERATURES[:, None])
    by_class = np.abs(np.sum(tried * errors, axis=-1)) @ np.eye(len(CLASSES))[briefs.query]
    temperatures = _TEMPERATURES[by_class.argmin(axis=0)]
    rules = {
        "Uniform mean": aggregators.uniform,
        "Median": aggregators.median,
        FIXED: aggregators.best_fixed(briefs, errors),
        "Metadata selector": aggregators.metadata_selector(briefs, errors),
        SHALLOW: aggregators.shallow_selector(briefs, errors),
        "Convex stack": aggregators.convex_stack(briefs, errors),
    }
    if training:
        rules["Forest blend"] = aggregators.forest_blend(training.brief, expert_errors(training))

    def score(bank: Example) -> pd.DataFrame:
        (brief, labels), own = bank, expert_errors(bank)
        verdict, heard = verdicts(router, brief), np.nonzero(brief.opinions.is_suitable)[1]
        weights = {
            COMPILED: verdict.weights,
            "Router, top expert": aggregators.one_hot(verdict.weights.argmax(axis=1)),
            "Router, tempered": _tempered(verdict.weights, temperatures[brief.query]),
        } | {name: rule(brief) for name, rule in rules.items()}
        found = {
            ROUTER: (verdict.estimate - labels.effect) * labels.unit,
            **{name: np.sum(x * own, axis=1) for name, x in weights.items()},
            INCUMBENT: (labels.incumbent - labels.effect) * labels.unit,
            **{EXPERTS[j]: own[:, j] for j in np.unique(heard)},
        }
        return pd.DataFrame(found).abs()

    return score
