"""The audits' regressor. No row's prediction has seen that row."""

import numpy as np
from jaxtyping import Bool, Float
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from experiments.audits.datasets import Matrix, Vector

Targets = Float[np.ndarray, "rows targets"]
_TREES = 32
_PENALTIES = np.geomspace(1e-2, 1e5, 15)


def _additive(x: Matrix, y: Targets, seen: Bool[np.ndarray, " rows"]) -> Targets:
    """Ridge on piecewise-linear terms, leaving one out for the rows that it was fitted on."""
    knots = np.quantile(x, [0.2, 0.5, 0.8], axis=0)
    terms = np.hstack([x, *(0.3 * np.abs(x - knot) for knot in knots)])
    ridge = RidgeCV(
        _PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True, alpha_per_target=True
    ).fit(terms[seen], y[seen])
    predictions = ridge.predict(terms).reshape(y.shape)
    chosen = np.searchsorted(_PENALTIES, ridge.alpha_)
    predictions[seen] = ridge.cv_results_[:, np.arange(y.shape[1]), chosen]
    return predictions


def _forest(x: Matrix, y: Vector, seen: Bool[np.ndarray, " rows"]) -> Vector:
    """Each row is predicted by the trees that did not draw it."""
    forest = ExtraTreesRegressor(
        _TREES,
        min_samples_leaf=3,
        max_features=0.7,
        bootstrap=True,
        max_samples=0.7,
        random_state=0,
    ).fit(x[seen], y[seen])
    is_out = np.ones((_TREES, len(x)), bool)
    for flags, drawn in zip(is_out, forest.estimators_samples_, strict=True):
        flags[np.flatnonzero(seen)[drawn]] = False
    single = x.astype(np.float32)
    votes = np.array([tree.predict(single, check_input=False) for tree in forest.estimators_])
    return np.where(is_out, votes, 0).sum(axis=0) / np.maximum(is_out.sum(axis=0), 1)


def predict(x: Matrix, y: Targets, seen: Bool[np.ndarray, " rows"] | None = None) -> Targets:
    """The best mix of an additive fit and a forest, learnt from the rows that are `seen`."""
    seen = np.ones(len(x), bool) if seen is None else seen
    centre = y[seen].mean(axis=0)
    if not x.shape[1]:
        return np.broadcast_to(centre, y.shape)
    y = y - centre
    smooth = _additive(x, y, seen)
    gap = np.column_stack([_forest(x, column, seen) for column in y.T]) - smooth
    weight = (gap * (y - smooth))[seen].sum(axis=0) / np.maximum(
        (gap[seen] ** 2).sum(axis=0), 1e-12
    )
    return centre + smooth + np.clip(weight, 0, 1) * gap


def r_squared(x: Matrix, y: Targets) -> Float[np.ndarray, " targets"]:
    """Zero for a constant target."""
    variance = y.var(axis=0)
    error = np.mean((y - predict(x, y)) ** 2, axis=0)
    return np.where(variance > 1e-12, 1 - error / np.maximum(variance, 1e-12), 0.0)
