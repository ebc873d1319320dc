"""Keeping NumPy's and SciPy's linear algebra from slowing each other down."""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

import scipy.linalg  # noqa: F401  Loads the library that is looked for.
from threadpoolctl import ThreadpoolController


@cache
def _scipy_pool() -> ThreadpoolController:
    pools = ThreadpoolController()
    paths = [pool["filepath"] for pool in pools.info()]
    return pools.select(filepath=[path for path in paths if Path(path).parent.name == "scipy.libs"])


def one_blas_pool() -> AbstractContextManager:
    """Each wheel has its own OpenBLAS, whose idle threads spin. Taking turns is 5 times slower."""
    return _scipy_pool().limit(limits=1)
