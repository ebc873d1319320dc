"""Finding where a function jumps, which smooth features would only slowly learn."""

import numpy as np
from scipy.linalg import orth
from scipy.sparse import csr_array

from proximal_jax.experts.basis import Step
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Vector

_MOST_ROWS, _MOST_STEPS, _MOST_SIDES = 20_000, 5, 3
_FEWEST_ROWS = 12
_FALSE_FIND = 0.02


def _thresholds(column: Vector, count: int) -> Vector:
    """Between values, so that rounding cannot move a row across one. Unused ones are infinite."""
    values = column.round(9)
    distinct = np.append(np.unique(values), np.inf)
    cuts = np.quantile(values, (np.arange(count) + 0.618) / (count + 1), method="inverted_cdf")
    return (cuts + distinct[np.searchsorted(distinct, cuts, "right")]) / 2


def find_steps(
    x: Matrix, active: list[int], target: Vector, multiplier: Vector, weights: Vector
) -> tuple[Step, ...]:
    """Boxes that improve on a quadratic f in `target = multiplier * f(x)`, allowing for the search.

    The weights add up to the number of independent rows.
    """
    stride = -(-len(x) // _MOST_ROWS)
    x, weights = x[::stride], weights[::stride]
    target, multiplier = (np.sqrt(weights) * v[::stride] for v in (target, multiplier))
    if not active:
        return ()
    count = int(np.clip(weights.sum() / 8, 8, 400))
    cuts = [_thresholds(x[:, column], count) for column in active]
    bins = [np.searchsorted(cut, x[:, active[j]]) + j * (count + 1) for j, cut in enumerate(cuts)]
    rows = np.tile(np.arange(len(x)), len(active))
    in_bin = csr_array(
        (np.ones(len(rows)), (np.concatenate(bins), rows)), (len(active) * (count + 1), len(x))
    )
    smooth = np.column_stack([np.ones(len(x)), x[:, active], np.clip(x[:, active], -4, 4) ** 2])

    def scores(parent: Step, known: Matrix, residuals: Vector) -> Matrix:
        """Squared z of the part of `parent` that lies below each cut."""
        inside = parent(x)[:, None]
        terms = [weights, residuals**2, multiplier**2, multiplier * residuals]
        terms = inside * np.column_stack([*terms, multiplier[:, None] * known])
        sums = (in_bin @ terms).reshape(len(active), count + 1, -1).cumsum(axis=1)
        below, above = sums[:, :-1], sums[:, -1:] - sums[:, :-1]
        new = below[..., 2] - np.sum(below[..., 4:] ** 2, axis=-1)
        noise = np.maximum(*(side[..., 1] / np.maximum(side[..., 0], 1) for side in (below, above)))
        is_usable = (np.minimum(below[..., 0], above[..., 0]) > _FEWEST_ROWS - 1e-6) & (new > 1e-6)
        return np.where(is_usable, below[..., 3] ** 2 / np.maximum(new * noise, 1e-12), 0.0)

    steps: list[Step] = []
    parents = [Step(())]
    while len(steps) < _MOST_STEPS:
        known = orth(multiplier[:, None] * np.column_stack([smooth, *(s(x) for s in steps)]), 1e-9)
        residuals = target - known @ (known.T @ target)
        found = np.array([scores(parent, known, residuals) for parent in parents]).round(6)
        # Neighbouring cuts are nearly the same test, so a column counts as about ten.
        if found.max() < 2 * np.log(10 * len(parents) * len(active) / _FALSE_FIND):
            break
        parent, column, cut = np.unravel_index(found.argmax(), found.shape)
        side = (active[column], float(cuts[column][cut]))
        halves = [Step((*parents[parent].sides, (*side, above))) for above in (False, True)]
        steps.append(min(halves, key=lambda half: round(weights @ half(x), 6)))
        parents += [half for half in halves if len(half.sides) < _MOST_SIDES]
    return tuple(steps)
