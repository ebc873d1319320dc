"""Whole analyses: a fit, then the effect and its interval at each of some rows."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from baselines import PLearner
from experiments.benchmarks.timing import Work, measure
from proximal_jax import ProximalCATE

_QUERIES = 256
_COMPARED = (2048, 10)
_SCALED = ((512, 5), (10_000, 100), (30_000, 100), (100_000, 100), (1_000_000, 10))


def _roles(rows: int, covariates: int) -> dict[str, Any]:
    rng = np.random.default_rng([rows, covariates])
    x, hidden = rng.normal(size=(rows, covariates)), rng.normal(size=(rows, 2))
    z, w = hidden + 0.3 * x[:, :2] + rng.normal(size=(2, rows, 2))
    arm = rng.random(rows) < expit(hidden.sum(axis=1) + 0.5 * x[:, 2])
    effect = 1 + np.sin(x[:, 0]) + x[:, 1] * x[:, 3] + (x[:, 4] > 0)
    baseline = hidden.sum(axis=1) + np.tanh(x).sum(axis=1) / np.sqrt(covariates)
    return {
        "treatment": arm,
        "outcome": baseline + arm * effect + rng.normal(size=rows),
        "treatment_proxies": z,
        "outcome_proxies": w,
        "covariates": x,
    }


def _default(roles: dict[str, Any], queries: np.ndarray) -> Any:
    model = ProximalCATE().fit(**roles)
    return model.predict(queries), model.predict_interval(queries), model.ate()


def _p_learner(roles: dict[str, Any], queries: np.ndarray, final_stage: str) -> Any:
    return PLearner(final_stage).fit(**roles).predict(queries)


def _causal_forest(roles: dict[str, Any], queries: np.ndarray, **options: Any) -> Any:
    from econml.dml import CausalForestDML

    warnings.simplefilter("ignore", FutureWarning)  # From its calls into scikit-learn.
    model = CausalForestDML(discrete_treatment=True, random_state=0, **options)
    controls = np.hstack([roles["treatment_proxies"], roles["outcome_proxies"]])
    model.fit(roles["outcome"], roles["treatment"].astype(int), X=roles["covariates"], W=controls)
    return model.effect(queries), model.effect_interval(queries, alpha=0.1)


_METHODS: dict[str, Any] = {
    "ProximalCATE": _default,
    "P-learner (forest), no intervals": partial(_p_learner, final_stage="forest"),
    "P-learner (ridge), no intervals": partial(_p_learner, final_stage="ridge"),
    "CausalForestDML": _causal_forest,
    "CausalForestDML, linear nuisances": partial(
        _causal_forest, model_y=LinearRegression(), model_t=LogisticRegression()
    ),
}


def _analysis(method: str, rows: int, covariates: int) -> Work:
    roles, is_long = _roles(rows, covariates), rows > 20_000
    queries = roles["covariates"][:_QUERIES]
    return Work(
        lambda _: _METHODS[method](roles, queries),
        repeats=1 if is_long else 5,
        warm_ups=0 if is_long else 1,
    )


def table(with_econml: bool) -> Iterator[str]:
    yield "| Method | Rows | Covariates | Seconds | Times ours | First call adds, s | Peak GB |"
    yield "|---" * 7 + "|"
    peers = [name for name in _METHODS if with_econml or not name.startswith("CausalForest")]
    jobs = [(name, _COMPARED) for name in peers] + [("ProximalCATE", size) for size in _SCALED]
    ours: dict[tuple[int, int], float] = {}
    for method, size in jobs:
        seconds, start_up, peak_bytes = measure(partial(_analysis, method, *size))
        ratio = f"{seconds / ours[size]:.1f}" if size in ours else ""
        ours.setdefault(size, seconds)
        yield (
            f"| {method} | {size[0]:,} | {size[1]} | {seconds:.3g} | {ratio} | {start_up:.1f} | "
            f"{peak_bytes / 1e9:.1f} |"
        )
