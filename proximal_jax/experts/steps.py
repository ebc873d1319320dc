"""Finding where a function jumps, which smooth features would only slowly learn."""

import numpy as np
from scipy.linalg import orth
from scipy.sparse import csr_array

from proximal_jax.experts.basis import Step
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Vector

_MOST_ROWS, _MOST_CUTS, _MOST_STEPS, _MOST_SIDES = 20_000, 200, 5, 3
_FEWEST_ROWS = 12
_FALSE_FIND = 0.002


class _Grid:
    """Candidate cuts in each active column, and sums over the rows below each."""

    def __init__(self, x: Matrix, active: list[int], count: int) -> None:
        self.cuts = [self._between_values(x[:, column].round(9), count) for column in active]
        self._shape = (len(active), count + 1)
        places = [np.searchsorted(cuts, x[:, j]) for j, cuts in zip(active, self.cuts, strict=True)]
        bins = np.ravel(places + (count + 1) * np.arange(len(active))[:, None])
        rows = np.tile(np.arange(len(x)), len(active))
        self._in_bin = csr_array((np.ones(len(rows)), (bins, rows)), (np.prod(self._shape), len(x)))

    @staticmethod
    def _between_values(values: Vector, count: int) -> Vector:
        """So that rounding cannot move a row across one. Those past the last are infinite."""
        distinct = np.append(np.unique(values), np.inf)
        cuts = np.quantile(values, (np.arange(count) + 0.618) / (count + 1), method="inverted_cdf")
        return (cuts + distinct[np.searchsorted(distinct, cuts, "right")]) / 2

    def scores(self, inside: Vector, terms: Matrix) -> Matrix:
        """Squared z of a step at each cut, within a box.

        `terms` has the weights, squared residuals and squared multipliers, then the multipliers
        times the residuals and times each known direction.
        """
        sums = (self._in_bin @ (inside[:, None] * terms)).reshape(*self._shape, -1).cumsum(axis=1)
        below, above = sums[:, :-1], sums[:, -1:] - sums[:, :-1]
        new = below[..., 2] - np.sum(below[..., 4:] ** 2, axis=-1)
        noise = np.maximum(*(side[..., 1] / np.maximum(side[..., 0], 1) for side in (below, above)))
        is_usable = (np.minimum(below[..., 0], above[..., 0]) > _FEWEST_ROWS - 1e-6) & (new > 1e-6)
        return np.where(is_usable, below[..., 3] ** 2 / np.maximum(new * noise, 1e-12), 0.0)


def _exact_cut(values: Vector, residuals: Vector, jumps: Vector, cut: float) -> float:
    """The best cut among nearby rows, given residuals without the step and its height below it."""
    distinct, index = np.unique(values.round(9), return_inverse=True)
    gains = np.bincount(index, jumps * (2 * residuals - jumps)).cumsum()[:-1]
    return float(distinct[gains.argmax() :][:2].mean()) if len(gains) else cut


def find_steps(
    x: Matrix, active: list[int], target: Vector, multiplier: Vector, weights: Vector
) -> tuple[Step, ...]:
    """Boxes that improve on a quadratic f in `target = multiplier * f(x)`, allowing for the search.

    The weights add up to the number of independent rows. Cuts are sought on a grid and a sample of
    the rows, and then placed exactly with all of them.
    """
    if not active:
        return ()
    some = slice(None, None, -(-len(x) // _MOST_ROWS))
    target, multiplier = np.sqrt(weights) * target, np.sqrt(weights) * multiplier
    grid = _Grid(x[some], active, int(np.clip(weights.sum() / 8, 8, _MOST_CUTS)))
    steps: list[Step] = []

    def design(rows: slice | np.ndarray, *more: Step) -> Matrix:
        part = x[rows]
        smooth = [np.ones(len(part)), part[:, active], np.clip(part[:, active], -4, 4) ** 2]
        return multiplier[rows, None] * np.column_stack(
            [*smooth, *(s(part) for s in (*steps, *more))]
        )

    def placed(parent: Step, column: int, cuts: Vector, index: int) -> float:
        rough = Step((*parent.sides, (column, cuts[index], False)))
        *known, height = np.linalg.lstsq(design(some, rough), target[some], 1e-9)[0]
        low, high = cuts[max(index - 3, 0)], cuts[min(index + 3, len(cuts) - 1)]
        if not low < cuts[index] < high:  # The column has few values, and the grid has them all.
            return float(cuts[index])
        near = (parent(x) > 0) & (low < x[:, column]) & (x[:, column] < high)
        residuals = target[near] - design(near) @ known
        return _exact_cut(x[near, column], residuals, height * multiplier[near], float(cuts[index]))

    parents = [Step(())]
    while len(steps) < _MOST_STEPS:
        known, factor = orth(design(some), 1e-9), multiplier[some]
        residuals = target[some] - known @ (known.T @ target[some])
        terms = [
            weights[some],
            residuals**2,
            factor**2,
            factor * residuals,
            factor[:, None] * known,
        ]
        found = np.array([grid.scores(p(x[some]), np.column_stack(terms)) for p in parents]).round(
            6
        )
        # Neighbouring cuts are nearly the same test, so a column counts as about ten.
        if found.max() < 2 * np.log(10 * len(parents) * len(active) / _FALSE_FIND):
            break
        which, position, index = map(int, np.unravel_index(found.argmax(), found.shape))
        parent, column = parents[which], active[position]
        cut = placed(parent, column, grid.cuts[position], index)
        halves = [Step((*parent.sides, (column, cut, above))) for above in (False, True)]
        steps.append(min(halves, key=lambda half: round(weights @ half(x), 6)))
        parents += [half for half in halves if len(half.sides) < _MOST_SIDES]
    return tuple(steps)
