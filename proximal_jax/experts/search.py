"""Choosing a basis by looking at what it must fit."""

from collections.abc import Callable

import numpy as np

from proximal_jax.experts.basis import Basis
from proximal_jax.experts.interactions import Signal, find_interactions
from proximal_jax.experts.regression import Regression
from proximal_jax.experts.shrinkage import Design, fit_each, typical_prior
from proximal_jax.experts.steps import find_steps
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector

_ALL_ACTIVE, _MOST_ACTIVE = 10, 14
_MOST_SCREENED_CELLS = 4_000_000


def linear_residuals(targets: np.ndarray, columns: Matrix, weights: Vector) -> np.ndarray:
    columns = np.column_stack([np.ones(len(columns)), columns])
    weighted = columns.T * weights
    return targets - columns @ np.linalg.lstsq(weighted @ columns, weighted @ targets, 1e-12)[0]


def _screen(x: Matrix, signals: list[Signal]) -> tuple[list[int], list[tuple[int, int]]]:
    """The columns and pairs worth bending: all of a few, or those that some signal depends on."""
    if x.shape[1] <= _ALL_ACTIVE:
        return [*range(x.shape[1])], []
    rows = slice(None, None, -(-x.size // _MOST_SCREENED_CELLS))
    regression = Regression(x[rows], max_terms=8)
    terms = [
        t for target, factor in signals for t in regression.select(target[rows], factor[rows])[0]
    ]
    columns = [*dict.fromkeys(column for term in terms for column in term.columns)]
    pairs = [(min(t.columns), max(t.columns)) for t in terms if len(t.columns) == 2]
    return columns[:_MOST_ACTIVE], pairs


def choose_basis(
    x: Matrix,
    observed: Matrix,
    signals: Callable[[Matrix], list[Signal]],
    sampling: Sampling,
    rows: float,
) -> tuple[Basis, Matrix]:
    """A basis, and its value at each row.

    `signals` is given what a pilot fit leaves unexplained of `observed`. The most important come
    first, and the first three are searched for steps.
    """
    active, pairs = _screen(x, signals(linear_residuals(observed, x, sampling.weights)))
    basis, features = Basis.for_rows(x, rows, active, pairs).centred(x, sampling.weights)
    prior = typical_prior(basis.blocks("pilot", 0.3, 1.0))
    pilot = features @ fit_each(Design(features.__getitem__, sampling, rows), observed, prior)
    weights = sampling.weights * rows / len(x)
    shown = signals(observed - pilot)
    found = (step for signal in shown[:3] for step in find_steps(x, active, *signal, weights))
    if steps := tuple(dict.fromkeys(found)):
        del features
        basis, features = basis.centred(x, sampling.weights, steps)
    prior = typical_prior(basis.blocks("pilot", 0.3, 1.0))
    if terms := find_interactions(x, active, features, prior, shown, sampling, rows):
        del features
        return basis.centred(x, sampling.weights, (*steps, *terms))
    return basis, features
