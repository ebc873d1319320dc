"""The CWFM paper's conventional comparators, for the effect of moving a focus from 0 to 1.

The focus is a treatment or an exposure. An exposure has no propensity, so for it the doubly robust
methods are cross-fitted plug-in estimates, as in the paper.
"""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import SplineTransformer

from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Vector

_FOLDS, _FLOOR = 3, 0.05


def _at(model: Any, level: float, controls: Matrix) -> Vector:
    return model.predict(np.column_stack([np.full(len(controls), level), controls]))


def forest(focus: Vector, controls: Matrix, outcome: Vector) -> float:
    model = RandomForestRegressor(40, min_samples_leaf=3, random_state=0)
    model.fit(np.column_stack([focus, controls]), outcome)
    return float(np.mean(_at(model, 1, controls) - _at(model, 0, controls)))


def ridge_aipw(focus: Vector, controls: Matrix, outcome: Vector) -> float:
    scores, design = np.empty(len(focus)), np.column_stack([focus, controls])
    for seen, held in KFold(_FOLDS, shuffle=True, random_state=0).split(design):
        model = Ridge(0.5).fit(design[seen], outcome[seen])
        scores[held] = model.coef_[0]
        if np.isin(focus, (0, 1)).all():
            propensity = LogisticRegression().fit(controls[seen], focus[seen])
            chance = propensity.predict_proba(controls[held])[:, 1].clip(_FLOOR, 1 - _FLOOR)
            residuals = outcome[held] - model.predict(design[held])
            scores[held] += (focus[held] - chance) / (chance * (1 - chance)) * residuals
    return float(scores.mean())


def spline_learner(focus: Vector, controls: Matrix, outcome: Vector) -> float:
    return ridge_aipw(focus, SplineTransformer(4, 2).fit_transform(controls), outcome)


COMPARATORS = {
    "Forest g-computation": forest,
    "Ridge AIPW": ridge_aipw,
    "Doubly robust splines": spline_learner,
}
