"""BIC evidence that the outcome's mechanism changes at a threshold, and does not merely bend.

A straight model gains from a split wherever the truth is curved. So both hypotheses may choose
from the same smooth terms, which include a blurred copy of the split itself.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from proximal_jax.experts.basis import Curves
from proximal_jax.experts.search import linear_residuals
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Vector

_CUTS, _SMALLEST_SHARE, _SMALLEST_SIDE = 17, 0.1, 10
_MOST_BENT, _MOST_TERMS, _FINALISTS = 12, 60, 2
_BLUR = 6.0
"""Over the cube root of the rows, this is the blurred split's width in standard deviations."""
_LEAST_GAIN = 0.01
"""A share of the unexplained variance. In a long table, any flaw of the smooth model gains less."""
_SLACK = 0.03
"""Of what lines leave unexplained, and added to the noise. No basis fits a curve closer."""
_OUTLYING, _CLEAR = 4.0, 3.0
_ROWS_TO_BLUR = 300
_CHANGE_VARIANCES = (0.5, 4.0)
_JUMP_COST, _VARIANCE_COST = 3.0, 3.0
"""On the scale of BIC. A lone jump can be placed to suit the noise more easily than slopes can."""


class Split(NamedTuple):
    evidence: float
    """The smooth model's BIC, less the split model's."""
    column: int
    threshold: float
    changes: tuple[int, ...]
    """The columns whose slopes change, and -1 for the intercept."""
    is_in_variance: bool = False


def _residuals(targets: np.ndarray, columns: Matrix) -> np.ndarray:
    return linear_residuals(targets, columns, np.ones(len(columns)))


def _smooth_terms(x: Matrix, y: Vector) -> Matrix:
    """Curves of the columns and of the linear fit, squares, cubes and products of pairs."""
    residuals = _residuals(y, x)
    index = y - residuals
    bent = [j for j in range(x.shape[1]) if len(np.unique(x[:, j].round(9))) > 2]
    promise = (
        np.abs(y @ x)
        + np.abs(residuals @ x**2)
        + np.abs(residuals**2 @ x**2 - residuals @ residuals)
    )
    bent = sorted(bent, key=lambda j: -promise[j])[:_MOST_BENT]
    columns = np.column_stack([x[:, bent], index / (index.std() + 1e-12)])
    count = int(np.clip(0.8 * len(y) ** (1 / 3), 4, 12))
    curves = (Curves.fit(columns, j, count)(columns) for j in range(len(bent) + (len(bent) > 1)))
    products = (x[:, [j]] * x[:, [k]] for j, k in combinations(bent, 2))
    return np.hstack([columns**2, columns**3, *curves, *products])


def _select(gram: Matrix, n_rows: int, slack: float) -> tuple[float, list[int]]:
    """The least extended BIC along a forward search. The Gram matrix has the outcome last."""
    gram, sizes, floor = gram.copy(), np.diag(gram)[:-1], 1e-8 * n_rows
    path: list[int] = []
    best, cost = (
        (n_rows * np.log(gram[-1, -1] + slack + floor), [*path]),
        np.log(n_rows * len(sizes)),
    )
    while len(path) < min(_MOST_TERMS, n_rows // 5, len(best[1]) + 4):
        left = np.diag(gram)[:-1]
        gains = (left > 1e-6 * sizes + floor) * gram[-1, :-1] ** 2 / np.maximum(left, floor)
        if not gains[term := int(np.argmax(gains))]:
            break
        path.append(term)
        gram -= np.outer(gram[term], gram[term]) / gram[term, term]
        score = n_rows * np.log(max(gram[-1, -1], 0) + slack + floor) + len(path) * cost
        best = min(best, (score, [*path]))
    return best


class _Model(NamedTuple):
    score: float
    residuals: Vector
    bends: Matrix
    statistics: Vector
    """The z-score of each change."""


def _fit(x: Matrix, y: Vector, smooth: Matrix, changes: Matrix) -> _Model:
    """Lines, chosen smooth terms, and all the changes.

    BIC would charge each change in full, though most are small. So theirs is the exact penalty
    that BIC approximates, under a normal prior whose variance is the best of a few.
    """
    left, count = _residuals(np.column_stack([changes, smooth, y]), x), changes.shape[1]
    gram, found = left.T @ left, []
    own, shared = gram[:count, :count], gram[:count, count:]
    for variance in _CHANGE_VARIANCES if count else (1.0,):
        precision = own + np.eye(count) * count / variance
        rest = gram[count:, count:] - shared.T @ np.linalg.solve(precision, shared)
        score, chosen = _select(rest, len(y) - x.shape[1] - 1, _SLACK * gram[-1, -1])
        found.append((score + np.linalg.slogdet(precision * variance / max(count, 1))[1], chosen))
    score, chosen = min(found)
    score += _JUMP_COST * (count == 1)
    used = [*range(count), *(count + term for term in chosen)]
    inverse = np.linalg.inv(gram[np.ix_(used, used)] + 1e-3 * np.eye(len(used)))
    slopes = inverse @ gram[used, -1]
    residuals = left[:, -1] - left[:, used] @ slopes
    errors = np.sqrt(np.diag(inverse) * (residuals.var() + 1e-12))
    return _Model(score, residuals, smooth[:, chosen], (slopes / errors)[:count])


def _gains(
    column: Vector, cuts: np.ndarray, changers: Matrix, basis: Matrix, y: Vector
) -> np.ndarray:
    """What a split at each cut takes off the squared error. `basis` is orthonormal."""
    bins, width = np.searchsorted(cuts, column), changers.shape[1]
    parts = (changers[bins == b] for b in range(len(cuts)))
    others = np.column_stack([changers, basis, y - basis @ (y @ basis)])
    sums = np.cumsum([part.T @ others[bins == b] for b, part in enumerate(parts)], axis=0)
    own, shared, cross = np.split(sums, [width, -1], axis=2)
    gram = own - shared @ shared.swapaxes(1, 2) + 1e-3 * np.eye(width)
    return np.sum(cross * np.linalg.solve(gram, cross), axis=(1, 2))


def _allowed_cuts(column: Vector) -> Float[np.ndarray, " cuts"]:
    seen, counts = np.unique(column.round(9), return_counts=True)
    below = counts.cumsum()[:-1]
    fewest = max(_SMALLEST_SHARE * len(column), _SMALLEST_SIDE)
    return ((seen[1:] + seen[:-1]) / 2)[np.minimum(below, len(column) - below) >= fewest]


def _best_cut(column: Vector, *model: np.ndarray, refine: bool) -> tuple[float, float]:
    """The gain and the place of the best of a few cuts, or of ever closer ones around it."""
    cuts = _allowed_cuts(column)
    while len(cuts):
        places = np.linspace(0, len(cuts) - 1, _CUTS)
        tried = np.unique(np.append(np.floor(places + 1e-9), np.ceil(places - 1e-9))).astype(int)
        gains = _gains(column, cuts[tried], *model)
        best = int(np.argmax(gains))
        if not refine or len(tried) == len(cuts):
            return float(gains[best]), float(cuts[tried[best]])
        cuts = cuts[tried[max(best - 2, 0)] : tried[min(best + 2, len(tried) - 1)] + 1]
    return -np.inf, np.nan


def _orthonormal(columns: Matrix) -> Matrix:
    spectrum, directions = np.linalg.eigh(columns.T @ columns)
    kept = spectrum > 1e-10 * spectrum[-1]
    return columns @ (directions[:, kept] / np.sqrt(spectrum[kept]))


class Search(NamedTuple):
    splits: list[Split]
    """The finalists, from the best down."""
    gains: Float[np.ndarray, "2 candidates"]
    """The share of the squared error that each column's cut removes: of lines, then of curves."""
    residuals: Vector
    """Of the best split's model or the smooth one, whichever is the better."""


def search_splits(x: Matrix, y: Vector, candidates: list[int], *, slopes: bool = True) -> Search:
    n_rows, lines = len(y), np.column_stack([np.ones(len(y)), x])
    changers, smooth = lines if slopes else lines[:, :1], _smooth_terms(x, y)
    _, residuals, bends, _ = _fit(x, y, smooth, x[:, :0])
    # A split could otherwise earn its evidence by setting one wild value apart.
    reach = _OUTLYING * np.quantile(np.abs(residuals), 0.9) / 1.645
    y = y - residuals + np.clip(residuals, -reach, reach)

    finalists, shares = set(), []
    for basis in (_orthonormal(lines), _orthonormal(np.hstack([lines, bends]))):
        gains = {j: _best_cut(x[:, j], changers, basis, y, refine=False)[0] for j in candidates}
        shares.append(np.array([*gains.values()]) / max(y @ y - np.sum((y @ basis) ** 2), 1e-12))
        for j in sorted(gains, key=lambda j: -gains[j])[:_FINALISTS]:
            finalists.add((j, _best_cut(x[:, j], changers, basis, y, refine=True)[1]))

    splits: list[Split] = []
    plain = _fit(x, y, smooth, x[:, :0]).score
    for j, cut in sorted(finalist for finalist in finalists if np.isfinite(finalist[1])):
        past, stationary = x[:, [j]] - cut, plain
        moved = changers - cut * (np.arange(changers.shape[1]) == j + 1)
        # With two values, a column has nothing between them for a smooth change to pass through.
        if n_rows >= _ROWS_TO_BLUR and len(np.unique(past.round(9))) > 2:
            blurred = np.tanh(past * n_rows ** (1 / 3) / _BLUR) * moved
            stationary = min(plain, _fit(x, y, smooth, blurred).score)
        sharp = np.sign(past) * moved
        model = min(
            (_fit(x, y, smooth, sharp[:, :count]) for count in {1, sharp.shape[1]}),
            key=lambda m: m.score,
        )
        evidence = stationary - model.score - 2 * np.log(len(candidates)) - _LEAST_GAIN * n_rows
        if evidence > max([0, *(split.evidence for split in splits)]):
            residuals = model.residuals
        sizes = np.abs(model.statistics)
        changes = np.flatnonzero(sizes >= min(_CLEAR, sizes.max())) - 1
        splits.append(Split(float(evidence), j, cut, (*changes.tolist(),)))
    return Search(sorted(splits, reverse=True), np.array(shares), residuals)


def variance_split(x: Matrix, y: Vector, candidates: list[int], residuals: Vector) -> Split | None:
    # A two-valued outcome's variance follows from its mean.
    if len(np.unique(y)) == 2 or residuals.std() < 1e-4:
        return None
    spread = np.sqrt(np.abs(residuals))  # Nearly normal, even where the noise has long tails.
    best = search_splits(x, (spread - spread.mean()) / spread.std(), candidates, slopes=False)[0][0]
    return best._replace(evidence=best.evidence - _VARIANCE_COST, is_in_variance=True)
