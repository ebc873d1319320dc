"""A flexible regression for many columns: a few clear terms in full, and the rest shrunk.

Forward selection takes curves of single columns and products of pairs while they are significant
after correcting for the search. A ridge on every column then picks up small, widespread effects.
No step is random, and leave-one-out values come in closed form.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import orth
from scipy.special import ndtri

from proximal_jax.study.coding import Matrix

Vector = Float[np.ndarray, " rows"]
_STEPS = (-1.7, -1.0, -0.5, 0.0, 0.5, 1.0, 1.7)
_CURVES = 2 + len(_STEPS)
_CLIP = 4.0
_FALSE_SELECTION = 0.05
_PENALTIES = np.append(np.logspace(-5, 1.5, 14), np.inf)


def _curve(x: np.ndarray, kind: int) -> np.ndarray:
    if kind < 2:
        return np.clip(x, -_CLIP, _CLIP) ** 2 if kind else x
    return np.tanh(3 * (x - _STEPS[kind - 2]))


class Term(NamedTuple):
    """A curve of one column, or the product of two."""

    columns: tuple[int, ...]
    curve: int = 0

    def __call__(self, x: Matrix) -> Vector:
        if len(self.columns) == 1:
            return _curve(x[:, self.columns[0]], self.curve)
        return np.clip(x[:, self.columns], -_CLIP, _CLIP).prod(axis=1)


def _design(x: Matrix, terms: list[Term]) -> Matrix:
    return np.column_stack([np.ones(len(x)), *(term(x) for term in terms)])


@dataclass(frozen=True)
class Fit:
    terms: list[Term]
    term_weights: Float[np.ndarray, " terms"]
    """The intercept comes first."""
    column_weights: Float[np.ndarray, " columns"]

    def __call__(self, x: Matrix) -> Vector:
        return _design(x, self.terms) @ self.term_weights + x @ self.column_weights

    @property
    def is_constant(self) -> bool:
        return not self.terms and not self.column_weights.any()


def _z_scores(totals: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Self-normalised sums: robust to uneven noise, and a rare level can never reach far."""
    return np.abs(totals) / np.sqrt(squares + 1e-9)


class Regression:
    """Fits any number of targets on the same standardised columns."""

    def __init__(self, x: Matrix, max_terms: int = 12) -> None:
        self.x, self.max_terms = x, max_terms
        self._curves = [x]
        for kind in range(1, _CURVES):
            # Only what a curve adds to its own column is a candidate: nothing, for a binary one.
            curve = _curve(x, kind)
            curve -= curve.mean(axis=0)
            curve -= x * (curve * x).mean(axis=0) / np.maximum((x * x).mean(axis=0), 1e-12)
            self._curves.append(curve * (curve.std(axis=0) > 1e-6))

    def _best_term(self, signal: Vector, taken: list[Term]) -> Term | None:
        """The term most related to the residuals, trying pairs when no single column is left."""

        def winner(z: np.ndarray, candidates: int) -> tuple[int, int] | None:
            first, second = np.unravel_index(z.argmax(), z.shape)
            is_clear = z[first, second] > -ndtri(_FALSE_SELECTION / (2 * candidates))
            return (int(first), int(second)) if is_clear else None

        squared = signal * signal
        singles = [
            _z_scores(signal @ c, np.einsum("i,ij,ij->j", squared, c, c)) for c in self._curves
        ]
        if best := winner(np.array(singles), _CURVES * self.x.shape[1]):
            term = Term((best[1],), best[0])
            return Term(term.columns) if Term(term.columns) not in taken else term
        clipped = np.clip(self.x, -_CLIP, _CLIP)
        weighted = clipped * signal[:, None]
        pairs = np.triu(_z_scores(weighted.T @ clipped, (weighted**2).T @ clipped**2), 1)
        best = winner(pairs, max(pairs.size // 2, 1))
        return best and Term(best)

    def select(self, target: Vector, multiplier: Vector) -> tuple[list[Term], Matrix]:
        terms: list[Term] = []
        while True:
            basis = orth(multiplier[:, None] * _design(self.x, terms), rcond=1e-9)
            signal = multiplier * (target - basis @ (basis.T @ target))
            has_room = self.x.size and len(terms) < min(self.max_terms, len(target) // 10)
            if not has_room or (term := self._best_term(signal, terms)) is None:
                return terms, basis
            terms.append(term)

    def fit(self, target: Vector, multiplier: Vector | None = None) -> tuple[Fit, Vector]:
        """Fit `target = multiplier * f(x)`. Returns f, and f at each row as fitted without it."""
        multiplier = np.ones(len(target)) if multiplier is None else multiplier
        terms, basis = self.select(target, multiplier)
        columns = multiplier[:, None] * self.x
        columns -= basis @ (basis.T @ columns)
        remainder = target - basis @ (basis.T @ target)

        size = multiplier @ multiplier
        spectrum, directions = np.linalg.eigh(columns.T @ columns)
        rotated = columns @ directions
        shrink = 1 / (np.maximum(spectrum, 0)[:, None] + size * _PENALTIES)
        paths = (remainder @ rotated)[:, None] * shrink
        residuals = remainder[:, None] - rotated @ paths
        # The intercept stays in: left out, it would carry each row's own target, negated.
        term_leverage = (basis**2).sum(axis=1) - multiplier**2 / size
        leverage = np.minimum(term_leverage[:, None] + rotated**2 @ shrink, 1 - 1e-6)
        held_out = residuals / (1 - leverage)
        best = int(np.mean(held_out**2, axis=0).argmin())

        column_weights = directions @ paths[:, best]
        free = multiplier[:, None] * _design(self.x, terms)
        term_weights = np.linalg.lstsq(free, target - multiplier * (self.x @ column_weights), 1e-9)[
            0
        ]
        fit = Fit(terms, term_weights, column_weights)
        own_share = held_out[:, best] - residuals[:, best]
        return fit, fit(self.x) - np.divide(
            own_share, multiplier, np.zeros(len(target)), where=multiplier != 0
        )
