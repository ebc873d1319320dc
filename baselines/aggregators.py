"""Ways to combine the experts without the router (section 5.8 of the CWFM paper).

Each is fitted to briefs and their experts' signed errors, and gives a rule for any briefs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge

from proximal_jax.router.learned.brief import CLASSES, EXPERTS, Brief

Errors = Float[np.ndarray, "briefs experts"]
Weights = Float[np.ndarray, "briefs experts"]
Rule = Callable[[Brief], Weights]


def one_hot(choices: np.ndarray) -> Weights:
    return np.eye(len(EXPERTS))[choices]


def _among_suitable(logits: np.ndarray, briefs: Brief) -> np.ndarray:
    return np.where(briefs.opinions.is_suitable, logits, -np.inf)


def uniform(briefs: Brief) -> Weights:
    return softmax(_among_suitable(np.zeros(()), briefs), axis=1)


def median(briefs: Brief) -> Weights:
    effects, _, _, is_suitable, _ = briefs.opinions
    order, count = np.argsort(np.where(is_suitable, effects, np.inf)), is_suitable.sum(axis=1)
    middles = (order[np.arange(len(order)), place // 2] for place in (count - 1, count))
    return np.mean([*map(one_hot, middles)], axis=0)


def best_fixed(_: Brief, errors: Errors) -> Rule:
    best = np.abs(errors).mean(axis=0).argmin()
    return lambda briefs: one_hot(np.full(len(briefs.query), best))


def _selector(
    model: Any, features: Callable[[Brief], np.ndarray], tuning: Brief, errors: Errors
) -> Rule:
    model.fit(features(tuning), np.abs(errors))
    return lambda b: one_hot(_among_suitable(-model.predict(features(b)), b).argmax(axis=1))


def _metadata(briefs: Brief) -> np.ndarray:
    return np.hstack([np.eye(len(CLASSES))[briefs.query], briefs.facts])


def metadata_selector(tuning: Brief, errors: Errors) -> Rule:
    return _selector(Ridge(), _metadata, tuning, errors)


def shallow_selector(tuning: Brief, errors: Errors) -> Rule:
    forest = RandomForestRegressor(
        200, max_depth=8, min_samples_leaf=5, max_features=0.5, random_state=0
    )
    return _selector(forest, lambda b: np.hstack([_metadata(b), *b.opinions[:2]]), tuning, errors)


def _contrasts(briefs: Brief) -> np.ndarray:
    """Ratios like those that the router is given."""
    effects, errors, misfits = opinions = briefs.opinions[:3]
    effect, error, misfit = (briefs.opinions.of_reference(x)[:, None] for x in opinions)
    parts = [(effects - effect) / error, effects / errors, errors / error, misfits / misfit]
    is_run = slice(EXPERTS.index("bridge"))  # The rest are the proximal class's.
    return np.hstack([_metadata(briefs), effect, error, *(x[:, is_run] for x in parts)])


def forest_blend(training: Brief, errors: Errors) -> Rule:
    """Not the paper's: a rival with the router's inputs, for a bank as large as the router's."""
    forest = ExtraTreesRegressor(
        100, min_samples_leaf=10, max_features=0.4, bootstrap=True, oob_score=True, random_state=0
    )
    unit = np.abs(errors).mean(axis=1, keepdims=True)
    forest.fit(_contrasts(training), np.abs(errors) / unit)

    def weights(risks: np.ndarray, power: float, briefs: Brief) -> Weights:
        return softmax(_among_suitable(-power * np.log(risks + 1e-6), briefs), axis=1)

    def error(power: float) -> float:
        return np.abs(np.sum(weights(forest.oob_prediction_, power, training) * errors, 1)).mean()

    best = min((1, 2, 4, 8, 16, 32), key=error)
    return lambda briefs: weights(forest.predict(_contrasts(briefs)), best, briefs)


def convex_stack(tuning: Brief, errors: Errors) -> Rule:
    """One set of weights for each class of query."""

    def weights(logits: np.ndarray, briefs: Brief) -> Weights:
        return softmax(
            _among_suitable(logits.reshape(len(CLASSES), -1)[briefs.query], briefs), axis=1
        )

    found = minimize(
        lambda logits: np.abs(np.sum(weights(logits, tuning) * errors, axis=1)).mean(),
        np.zeros(len(CLASSES) * len(EXPERTS)),
        method="L-BFGS-B",
    )
    return lambda briefs: weights(found.x, briefs)
