"""One table to fit, and held-out queries with their true effects."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float


class Case(NamedTuple):
    roles: dict[str, Any]
    """The keyword arguments of an estimator's `fit`."""
    queries: Float[np.ndarray, "queries covariates"]
    cate: Float[np.ndarray, " queries"]
    cate_variance: Float[np.ndarray, " queries"] | float = 0.0
    """The Monte Carlo variance of `cate`, where that is not exact."""
    ate: float | None = None
    """The true average effect: the population's, where the design knows it."""
