"""Finding the products of curves that a fixed basis lacks, so that it can grow to fit anything."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from proximal_jax.experts.basis import Factor, Interaction
from proximal_jax.experts.shrinkage import Design, fit_each
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector

_ROUNDS, _SHORTLIST, _MOST_TERMS, _ROWS_PER_TERM = 6, 60, 100, 40
_MOST_WORK = 2e9
"""Rows times candidates. Past it, the search reads a sample of the rows."""
_ROUGH_Z, _FALSE_FIND = 2.0, 0.05
_FEWEST_ROWS = 12


class Signal(NamedTuple):
    """Shows a function f of the columns, as `target = multiplier * f + noise`."""

    target: Vector
    multiplier: Vector


def _factors(x: Matrix, active: list[int], orders: int) -> Iterator[Factor]:
    """Every column has its line and square. The active ones have waves too."""
    for column, values in enumerate(x.T):
        independent = len(np.unique(values[:: len(values) // 2000 + 1].round(9))) - 1
        for order in range(min(orders if column in active else 2, independent)):
            raw = Factor(column, order)(x)
            if raw.std() > 1e-6:
                yield Factor(column, order, float(raw.mean()), float(raw.std()))


class _Search:
    """Candidates are a parent times a factor. A parent is 1, a factor, or a term found before."""

    def __init__(self, x: Matrix, factors: list[Factor], sampling: Sampling, rows: float) -> None:
        self.x, self.factors, self.sampling, self.rows = x, factors, sampling, rows
        self.terms: list[Interaction] = []
        self._values = np.column_stack([factor(x) for factor in factors])

    def _shortlist(self, residuals: Vector, multiplier: Vector) -> tuple[list[Interaction], Matrix]:
        """The candidates with the largest rough z, and their values."""
        pairs = [term for term in self.terms if len(term.factors) == 2]
        parents = [(), *((factor,) for factor in self.factors), *(term.factors for term in pairs)]
        left = np.column_stack([np.ones(len(self.x)), self._values, *(t(self.x) for t in pairs)])
        scores = self.sampling.weights * residuals * multiplier
        z = np.abs(left.T * scores @ self._values / (np.linalg.norm(scores) + 1e-300)).round(6)
        z[1 : 1 + len(self.factors)] *= ~np.tri(len(self.factors), dtype=bool)  # Each pair once.
        best = np.argsort(-z, axis=None, kind="stable")[: min(np.sum(z > _ROUGH_Z), _SHORTLIST)]
        parent, factor = np.unravel_index(best, z.shape)
        terms = [(*parents[i], self.factors[j]) for i, j in zip(parent, factor, strict=True)]
        return [*map(Interaction, terms)], left[:, parent] * self._values[:, factor]

    def _threshold(self, term: Interaction) -> float:
        """Where columns are known to interact, a further term needs less evidence."""
        is_known = any(term.columns == other.columns for other in self.terms)
        return 2 * np.log((5 if is_known else len(self.factors) ** 2 / 2 + 5) / _FALSE_FIND)

    def extend(self, residuals: Vector, multiplier: Vector, most: int) -> bool:
        """Forward selection by robust z. Returns whether anything was found."""
        (shortlist, values), weights = self._shortlist(residuals, multiplier), self.sampling.weights
        columns = multiplier[:, None] * values
        mass = weights @ columns**2
        is_spread = mass**2 > _FEWEST_ROWS * (weights**2 @ np.square(columns**2))
        before = len(self.terms)
        while shortlist and len(self.terms) < most:
            totals, left = self.sampling.totals(columns * residuals[:, None]), weights @ columns**2
            evidence = totals.sum(axis=0) ** 2 / (np.sum(totals**2, axis=0) + 1e-300)
            margin = (evidence - [self._threshold(term) for term in shortlist]).round(6)
            margin[~is_spread | (left < 0.01 * mass)] = -1
            if margin.max() <= 0:
                break
            self.terms.append(shortlist[best := int(margin.argmax())])
            direction = columns[:, best] / np.sqrt(left[best])
            residuals = residuals - direction * (weights * direction @ residuals)
            columns = columns - np.outer(direction, weights * direction @ columns)
        return len(self.terms) > before


def find_interactions(
    x: Matrix,
    active: list[int],
    features: Matrix,
    prior: np.ndarray,
    signals: list[Signal],
    sampling: Sampling,
    rows: float,
) -> tuple[Interaction, ...]:
    """Terms of up to three factors that some signal needs, beyond `features` under their `prior`.

    A term that any signal needs is kept for all. What is then missed of the treatment and of the
    outcome biases the effect only through their product.
    """
    orders = np.clip(min(0.6 * np.sqrt(rows), 100) / max(len(active), 1), 4, 24)
    factors = [*_factors(x, active, int(orders))]
    if not factors:
        return ()
    some = slice(None, None, int(np.ceil(len(x) * max(len(factors), 150) ** 2 / _MOST_WORK)))
    sample = Sampling.of(sampling.weights[some], sampling.clusters[some])
    search = _Search(x[some], factors, sample, min(rows, len(sample.weights)))
    most = int(min(search.rows / _ROWS_PER_TERM, _MOST_TERMS))

    pending = [Signal(target[some], multiplier[some]) for target, multiplier in signals]
    for _ in range(_ROUNDS):
        known = np.column_stack([features[some], *(term(search.x) for term in search.terms)])
        priors = np.append(prior, np.ones(len(search.terms)))
        found = zip(pending, _residuals(known, priors, pending, search), strict=True)
        pending = [signal for signal, left in found if search.extend(left, signal.multiplier, most)]
        if not pending:
            break
    return tuple(dict.fromkeys(search.terms))


def _residuals(
    known: Matrix, prior: np.ndarray, signals: list[Signal], search: _Search
) -> Iterator[Vector]:
    """Neighbours with one multiplier share a fit."""
    for _, group in groupby(signals, lambda signal: signal.multiplier.tobytes()):
        targets, multipliers = zip(*group, strict=True)
        columns, stacked = multipliers[0][:, None] * known, np.column_stack(targets)
        design = Design(columns.__getitem__, search.sampling, search.rows)
        yield from (stacked - columns @ fit_each(design, stacked, prior)).T
