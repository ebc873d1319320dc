"""Choosing the constants, given the experts' records."""

import numpy as np
from jaxtyping import Float
from scipy import stats
from scipy.optimize import minimize

from experiments.calibration.records import Record
from proximal_jax.experts.proximal.panel import LEVEL_EXPERTS, SHAPE_EXPERTS
from proximal_jax.router.blend import BlendRule, Trust, weigh
from proximal_jax.router.calibration import Widths

Errors = Float[np.ndarray, "tables queries"]
LEVEL = 0.9
_NEGLIGIBLE = 0.03
"""An error, in standard deviations of the outcome, below which gains hardly count."""
_START = Trust(-1.0, -0.3, -0.5)
# More rows must take a biased expert out. A shape's distance is a mean over many coefficients, so
# chance moves it less than it does a level's.
_LEVEL_BOUNDS = ((-6.0, 2.0), (-2.0, 0.0), (-2.0, -0.15))
_SHAPE_BOUNDS = ((-6.0, 2.0), (-2.0, 0.0), (-2.0, -0.5))
_RIDGE = 1e-4


def _stacked(records: list[Record]) -> Record:
    return Record(*map(np.array, zip(*records, strict=True)))


def _rule(constants: np.ndarray) -> BlendRule:
    trust = [Trust(*row) for row in constants.reshape(-1, 3).tolist()]
    level, shape = trust[: len(LEVEL_EXPERTS)], trust[len(LEVEL_EXPERTS) :]
    return BlendRule(
        dict(zip(LEVEL_EXPERTS, level, strict=True)), dict(zip(SHAPE_EXPERTS, shape, strict=True))
    )


def _errors(rule: BlendRule, tables: Record) -> Errors:
    level = weigh(np.array([*rule.level.values()]), tables.level_distances, tables.rows)
    shape = weigh(np.array([*rule.shape.values()]), tables.shape_distances, tables.rows)
    shift = np.sum(level * tables.level_gaps, axis=1, keepdims=True)
    return tables.error + shift + np.einsum("te,teq->tq", shape, tables.shape_gaps)


def _rmse(errors: Errors) -> Float[np.ndarray, " tables"]:
    return np.sqrt(np.mean(errors**2, axis=1))


def fit_rule(records: list[Record]) -> BlendRule:
    """Errors count by their logarithm, so that easy and hard tables have an equal say."""
    tables, experts = _stacked(records), len(LEVEL_EXPERTS) + len(SHAPE_EXPERTS)
    start = np.tile(_START, experts)

    def loss(constants: np.ndarray) -> float:
        error = np.log(_rmse(_errors(_rule(constants), tables)) + _NEGLIGIBLE).mean()
        return error + _RIDGE * np.sum((constants - start) ** 2)

    bounds = _LEVEL_BOUNDS * len(LEVEL_EXPERTS) + _SHAPE_BOUNDS * len(SHAPE_EXPERTS)
    return _rule(minimize(loss, start, method="L-BFGS-B", bounds=bounds).x.round(3))


def fit_widths(rule: BlendRule, size: int, records: list[Record]) -> Widths:
    """Student's likelihood sets the weights and tails, and the errors' quantile the scale."""
    tables = _stacked(records)
    errors = _errors(rule, tables)

    def sd(weights: np.ndarray) -> Errors:
        return np.sqrt(np.einsum("p,tpq->tq", weights, tables.variances) + 1e-12)

    def loss(constants: np.ndarray) -> float:
        return -stats.t.logpdf(errors, 1 / constants[-1], scale=sd(constants[:-1])).mean()

    # The posterior's own parts count in full, or easy tables would narrow those with weak proxies.
    bounds = [(1.0, 5.0), (1.0, 5.0), (0.0, 5.0), (0.0, 5.0), (0.02, 0.3)]
    *weights, tails = minimize(loss, [1.0, 1.0, 0.1, 0.1, 0.1], method="L-BFGS-B", bounds=bounds).x
    # Split conformal's finite-sample rule, counting tables: the rows of one are not independent.
    level = min(LEVEL * (1 + 1 / len(records)), 1.0)
    scale = np.quantile(np.abs(errors) / sd(np.array(weights)), level) / stats.t.ppf(
        (1 + LEVEL) / 2, 1 / tails
    )
    return Widths(
        size, (np.array(weights) * scale**2).round(4).tolist(), round(float(1 / tails), 2)
    )


def fit_strata(rule: BlendRule, records: dict[int, list[Record]]) -> dict[str, list[Widths]]:
    """Widths at each size, for each panel of experts that occurs at it."""
    strata: dict[str, list[Widths]] = {}
    for size, found in records.items():
        for panel in sorted({record.panel for record in found}):
            members = [record for record in found if record.panel == panel]
            strata.setdefault(panel, []).append(fit_widths(rule, size, members))
    return strata


def report(rule: BlendRule, records: dict[int, list[Record]]) -> str:
    lines = [
        "| Rows | Tables | RMSE of the bridge | Of the blend | Of the blend without the network |",
        "|---" * 5 + "|",
    ]
    silent = {"network": Trust(-np.inf, 0.0, -1.0)}
    without = BlendRule(rule.level | silent, rule.shape | silent)
    for size, found in records.items():
        tables = _stacked(found)
        errors = (tables.error, _errors(rule, tables), _errors(without, tables))
        lines.append(
            f"| {size:,} | {len(found)} | {' | '.join(f'{_rmse(e).mean():.3f}' for e in errors)} |"
        )
    return "\n".join(lines)
