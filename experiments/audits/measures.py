"""What appendix B.3 measures on one dataset."""

from typing import Any

import numpy as np
from scipy.special import logit

from experiments.audits.datasets import Dataset, Vector
from experiments.audits.regression import predict, r_squared

Record = dict[str, Any]
BAND = (0.05, 0.95)
LEVELS = np.linspace(0, 1, 51)
MARGIN_EDGES = np.concatenate([[0], np.geomspace(2e-4, 0.5, 35)])
ADJUSTMENTS = ("X", "XWZ", "XU", "XUW")
_FEWEST_IN_ARM = 5


def _ate_error(data: Dataset, untreated: Vector, treated: Vector) -> float:
    truth = np.mean(data.outcomes[1] - data.outcomes[0])
    return abs(treated.mean() - untreated.mean() - truth) / data.outcome.std()


def _has_both_arms(data: Dataset) -> bool:
    return _FEWEST_IN_ARM <= data.treatment.sum() <= len(data.treatment) - _FEWEST_IN_ARM


def direct_measures(data: Dataset, floor: float) -> Record:
    """Overlap (B.3.1) and the naive error, which need no regression."""
    chance = data.propensity
    margin = np.minimum(chance, 1 - chance)
    record = {
        "inside": np.mean((chance >= BAND[0]) & (chance <= BAND[1])),
        "is_clamped": margin.min() <= floor + 1e-7,  # The prior works in float32.
        "margins": np.histogram(margin, MARGIN_EDGES)[0] / len(margin),
        "quantiles": np.quantile(chance, LEVELS),
        **{f"width_{name}": block.shape[1] for name, block in data.blocks.items()},
        **{name: float(share) for name, share in data.shares._asdict().items()},
    }
    # Rows are exchangeable, so a shifted assignment is a randomised trial of the same size.
    for name, arm in (("naive", data.treatment), ("randomised", np.roll(data.treatment, 1))):
        arms = (data.outcomes[0, ~arm], data.outcomes[1, arm])
        record[f"error_{name}"] = _ate_error(data, *arms) if _has_both_arms(data) else np.nan
    return record


def _exclusion(data: Dataset, proxy: str, target: Vector, given: str) -> Record:
    """B.3.2: what a proxy adds, given the confounders and, as the control, without them."""
    neither, with_proxy, with_hidden, both = (
        r_squared(data.columns(given + more), target[:, None]).item()
        for more in ("", proxy, "U", f"U{proxy}")
    )
    return {
        f"check_{proxy}": both - with_hidden,
        f"control_{proxy}": with_proxy - neither,
        f"dependence_{proxy}": with_hidden - neither,
    }


def _t_learner_error(data: Dataset, given: str) -> float:
    """B.3.3."""
    if not _has_both_arms(data):
        return np.nan
    x, y = data.columns(given), data.outcome[:, None]
    return _ate_error(data, *(predict(x, y, data.treatment == arm) for arm in (False, True)))


def _relevance(data: Dataset) -> Record:
    """B.3.4: what each proxy adds to the covariates in predicting each confounder."""
    hidden = data.blocks["U"]
    record: Record = {}
    baseline = r_squared(data.blocks["X"], hidden)
    for proxy in "WZ":
        gain = r_squared(data.columns(f"X{proxy}"), hidden) - baseline
        record |= {f"mean_{proxy}": gain.mean(), f"weakest_{proxy}": gain.min()}
    return record


def regression_measures(data: Dataset) -> Record:
    return (
        _exclusion(data, "Z", data.outcome, "AX")
        | _exclusion(data, "W", logit(np.clip(data.propensity, 1e-7, 1 - 1e-7)), "X")
        | {f"error_{given}": _t_learner_error(data, given) for given in ADJUSTMENTS}
        | _relevance(data)
    )
