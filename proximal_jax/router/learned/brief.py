"""All that the router is told of one question, in arrays of fixed shapes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from scipy.sparse import csr_array

from proximal_jax.experts.effects.model import Estimate
from proximal_jax.study.coding import Matrix

ROWS, COLUMNS = 128, 12
CLASSES = ("static", "spillover", "regime", "proximal")
ROLES = (
    "outcome",
    "residual",
    "treatment",
    "exposure",
    "treatment_proxy",
    "outcome_proxy",
    "covariate",
)
EXPERTS = (
    *("spline", "linear", "interaction", "aipw", "piecewise", "threshold", "design", "null"),
    *("complete_rows", "bridge", "regression", "mirrored_bridge", "two_stage", "doubly_robust"),
    "network",
)
MECHANISMS = ("linear", "curved", "threshold", "null", "other")
KINDS = ("slopes", "intercept", "variance")
FACTS = (
    "log_rows",
    "log_columns",
    "randomised",
    "lopsided_share",
    "imbalance",
    "spread",
    "missing_share",
)
CLUES = (
    "is_candidate",
    "gain_on_lines",
    "gain_on_curves",
    "is_finalist",
    "evidence",
    "cut",
    "changes",
)
_REACH = 4.0
"""In standard errors of the reference. An expert that is further from it does not suit."""
_GOLDEN = (5**0.5 - 1) / 2


class Cells(NamedTuple):
    """Real rows and columns precede the padding."""

    values: Float[np.ndarray, "*batch rows columns"]
    """Standardised, and NaN where missing."""
    roles: Int[np.ndarray, "*batch columns"]
    is_binary: Bool[np.ndarray, "*batch columns"]
    links: UInt8[np.ndarray, "*batch rows bytes"]
    """One bit for each row that acts on this one."""
    n_rows: Int[np.ndarray, "*batch"]
    n_columns: Int[np.ndarray, "*batch"]


class Opinions(NamedTuple):
    """In standard deviations of the outcome. An expert that was not run repeats the reference."""

    effects: Float[np.ndarray, "*batch experts"]
    errors: Float[np.ndarray, "*batch experts"]
    misfits: Float[np.ndarray, "*batch experts"]
    is_suitable: Bool[np.ndarray, "*batch experts"]
    reference: Int[np.ndarray, "*batch"]
    """The expert beside which the others are seen, and whose standard error is the unit."""

    def of_reference(self, values: Any) -> Any:
        """The reference expert's entry of each brief, in NumPy or in JAX."""
        return (values * (self.reference[..., None] == np.arange(len(EXPERTS)))).sum(axis=-1)


class Brief(NamedTuple):
    query: Int[np.ndarray, "*batch"]
    facts: Float[np.ndarray, "*batch facts"]
    cells: Cells
    opinions: Opinions
    clues: Float[np.ndarray, "*batch columns clues"]
    """What the search for a regime found in each column."""
    lack_of_fit: Float[np.ndarray, "*batch"]
    """Of the shapes that the router knows. Only the mismatch signal reads it."""


def _padded(array: np.ndarray, *shape: int) -> np.ndarray:
    return np.pad(array, [(0, size - now) for size, now in zip(shape, array.shape, strict=True)])


def sample_cells(columns: Mapping[str, Matrix], neighbours: csr_array | None = None) -> Cells:
    """The first columns, by role, and rows in an order of which every prefix is an even sample."""
    # The network reads signs, so a zero must not depend on rounding error.
    table = np.column_stack([*columns.values()])[:, :COLUMNS].round(7)
    roles = [ROLES.index(role) for role, x in columns.items() for _ in np.atleast_2d(x.T)]
    rows = np.argsort(np.arange(len(table)) * _GOLDEN % 1)[:ROWS]
    links = np.zeros((0, 0)) if neighbours is None else neighbours[rows][:, rows].toarray()
    levels = np.array([len(np.unique(x[~np.isnan(x)])) for x in table.T])
    return Cells(
        _padded(table[rows].astype(np.float32), ROWS, COLUMNS),
        _padded(np.array(roles[:COLUMNS], np.int32), COLUMNS),
        _padded(levels <= 2, COLUMNS),
        np.packbits(_padded(links > 0, ROWS, ROWS), axis=1),
        np.array(len(rows), np.int32),
        np.array(table.shape[1], np.int32),
    )


def gather_opinions(estimates: Mapping[str, Estimate], reference: str, sign: float) -> Opinions:
    effects, errors, misfits = np.array(
        [estimates.get(name, estimates[reference]) for name in EXPERTS], np.float32
    ).T
    # A sliver of weight on a far-off expert, such as zero, would cost many standard errors.
    is_near = (
        np.abs(effects - estimates[reference].effect) <= _REACH * errors[EXPERTS.index(reference)]
    )
    return Opinions(
        np.float32(sign) * effects,
        np.maximum(errors, 1e-6),
        np.maximum(misfits, 1e-12),
        np.isin(EXPERTS, [*estimates]) & (is_near | (np.array(EXPERTS) == reference)),
        np.array(EXPERTS.index(reference), np.int32),
    )


def write_brief(
    query: str,
    facts: Mapping[str, float],
    cells: Cells,
    opinions: Opinions,
    clues: Matrix | None = None,
    lack_of_fit: float = 0.0,
) -> Brief:
    return Brief(
        np.array(CLASSES.index(query), np.int32),
        np.array([facts.get(name, 0) for name in FACTS], np.float32),
        cells,
        opinions,
        _padded(np.zeros((0, 0)) if clues is None else clues, COLUMNS, len(CLUES)).astype("f"),
        np.array(lack_of_fit, np.float32),
    )
