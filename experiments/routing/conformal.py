"""Split-conformal quantiles."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike


def conformal_quantile(scores: ArrayLike, level: float) -> float:
    """A new score that is exchangeable with these is at most this, with that chance or more."""
    ordered = np.append(np.sort(scores), np.inf)
    return float(ordered[math.ceil(len(ordered) * level - 1e-9) - 1])


def worst_quantile(groups: Iterable[ArrayLike], level: float) -> float:
    """Holds within each group, so the answer need not know which one a table is from."""
    return max(conformal_quantile(scores, level) for scores in groups)
