"""The random mixing of a confounder's coordinates in a block of proxies."""

import numpy as np
from jaxtyping import Float


def random_rotation(rng: np.random.Generator, dimension: int) -> Float[np.ndarray, "d d"]:
    q, r = np.linalg.qr(rng.normal(size=(dimension, dimension)))
    return q * np.where(np.diag(r) < 0, -1, 1)
