"""One method on one case: the fit, its readings, and their scores."""

import pkgutil
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax.numpy as jnp
import numpy as np

from experiments import metrics
from experiments.designs.case import Case
from experiments.evaluation.config import Method
from proximal_jax import Refusal
from proximal_jax.contract.status import Status

CATE_LEVEL = 0.9
ATE_LEVEL = 0.95
CURVE_LEVELS = (0.01, *(step / 20 for step in range(1, 20)), 0.99)

Scores = dict[str, Any]


def build(method: Method) -> Any:
    try:
        estimator = pkgutil.resolve_name(method.estimator)(**method.options)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot build {method.estimator}: {error}.") from error
    needed = ["fit", "predict", *(["get_params", "set_params"] * any(method.readings.values()))]
    if lacking := [name for name in needed if not hasattr(estimator, name)]:
        raise ValueError(f"{method.estimator} has no method {' or '.join(lacking)}.")
    for row, changes in method.readings.items():
        if unknown := [key for key in changes if key not in estimator.get_params()]:
            raise ValueError(f"{row} sets {', '.join(unknown)}, which {method.estimator} lacks.")
    return estimator


def _clock() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def _outcome(error: Exception) -> Scores:
    if not isinstance(error, Refusal):
        return {"status": "failed", "reason": f"{type(error).__name__}: {error}"}
    if error.result.status == Status.MODEL_UNAVAILABLE:
        return {"status": "not_run", "reason": error.result.reason}
    return {"status": "refused", "reason": str(error)}


def _attempt(fit: Callable[..., Any], case: Case) -> Scores:
    try:
        fit(**case.roles)
    except Exception as error:
        return _outcome(error)
    return {"status": "answered"}


@contextmanager
def _parameters(estimator: Any, changes: dict[str, Any]) -> Iterator[None]:
    """No reading may depend on the one before it."""
    before = {key: estimator.get_params()[key] for key in changes}
    if changes:
        estimator.set_params(**changes)
    try:
        yield
    finally:
        if changes:
            estimator.set_params(**before)


def _predict(estimator: Any, rows: np.ndarray) -> np.ndarray:
    estimate = np.asarray(estimator.predict(rows), float)
    if estimate.shape != (len(rows),) or not np.isfinite(estimate).all():
        raise ValueError(f"predict must give {len(rows)} finite values, one for each row.")
    return estimate


def _point_scores(estimate: np.ndarray, case: Case) -> Scores:
    scores = (metrics.pehe, metrics.npehe, metrics.normalised_bias, metrics.shape_r2)
    return {score.__name__: score(estimate, case.cate) for score in scores}


def _interval_scores(estimator: Any, case: Case, curves: bool) -> Scores:
    scores = {}
    for level in CURVE_LEVELS if curves else (CATE_LEVEL,):
        lower, upper = np.asarray(estimator.predict_interval(case.queries, level), float).T
        scores[f"coverage_{level}"] = float(np.mean((lower <= case.cate) & (case.cate <= upper)))
        if level == CATE_LEVEL:
            scores["width"] = float(np.mean(upper - lower))
    return scores


def _posterior_scores(estimator: Any, case: Case) -> Scores:
    posterior = estimator.posterior(case.queries)
    edges = np.arange(posterior.masses.shape[1] + 1.0)
    truth_in_bins = jnp.asarray((case.cate - posterior.start) / posterior.bin_width)
    crps = metrics.histogram_crps(jnp.asarray(posterior.masses), edges, truth_in_bins)
    return {
        "crps": float(np.mean(posterior.bin_width * np.asarray(crps))),
        "sd": float(np.mean(posterior.sd)),
        "variance": float(np.mean(posterior.sd**2)),
        "target_variance": float(np.mean(case.cate_variance)),
    }


def _average_scores(estimator: Any, case: Case, estimate: np.ndarray) -> Scores:
    if case.ate is None:
        # Both averages are over the queries, as in appendix C.4.2. No interval aims at that.
        return {"ate_bias": float(np.mean(estimate - case.cate))}
    if not hasattr(estimator, "ate"):
        return {"ate_bias": float(_predict(estimator, case.roles["covariates"]).mean() - case.ate)}
    ate = estimator.ate(ATE_LEVEL)
    if not np.isfinite(ate.estimate):
        raise ValueError(f"The average effect is {ate.estimate}.")
    scores = {"ate_bias": float(ate.estimate - case.ate)}
    if ate.lower is not None and ate.upper is not None:
        scores["ate_covered"] = float(ate.lower <= case.ate <= ate.upper)
        scores["ate_width"] = float(ate.upper - ate.lower)
    return scores


def _read(estimator: Any, case: Case, fit_time: np.ndarray, curves: bool) -> Scores:
    has_queries = len(case.queries) > 0
    start = _clock()
    estimate = _predict(estimator, case.queries) if has_queries else case.cate
    seconds, cpu_seconds = fit_time + _clock() - start
    scores = _average_scores(estimator, case, estimate) | {
        "seconds": seconds,
        "cpu_seconds": cpu_seconds,
        "tuning_seconds": float(getattr(estimator, "tuning_seconds_", 0.0)),
    }
    if has_queries:
        scores |= _point_scores(estimate, case)
        if hasattr(estimator, "predict_interval"):
            scores |= _interval_scores(estimator, case, curves)
        if hasattr(estimator, "posterior"):
            scores |= _posterior_scores(estimator, case)
    return scores


def score(
    method: Method, readings: dict[str, dict[str, Any]], case: Case, *, curves: bool = False
) -> dict[str, Scores]:
    """Each row's status and scores. A refusal is scored too, if the gates can be passed by."""
    start = _clock()
    estimator = build(method)
    outcome = _attempt(estimator.fit, case)
    is_fitted = outcome["status"] == "answered"
    if outcome["status"] == "refused" and hasattr(estimator, "_fit_past_gates"):
        start = _clock()
        ungated = _attempt(estimator._fit_past_gates, case)
        is_fitted = ungated["status"] == "answered"
        if not is_fitted:
            outcome["reason"] += f" Past the gates: {ungated['reason']}"
    if not is_fitted:
        return dict.fromkeys(readings, outcome)
    fit_time = _clock() - start
    diagnostics = getattr(getattr(estimator, "result_", None), "diagnostics", {})
    outcome["weights"] = diagnostics.get("weights_sha256", diagnostics.get("calibration_sha256"))

    rows = {}
    for row, parameters in readings.items():
        try:
            # What these warn an analyst of is part of the test.
            with _parameters(estimator, parameters), warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*(outside the fitted table|rest on the prior)")
                rows[row] = outcome | _read(estimator, case, fit_time, curves)
        except Exception as error:
            rows[row] = _outcome(error)
    return rows
