"""Appendix D.2: real covariates and hidden variables, under simulated mechanisms."""

from collections.abc import Callable
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from experiments.designs.case import Case
from experiments.designs.rotation import random_rotation
from experiments.designs.sources import DIMENSION, load_source, name_seed

QUERIES = 256
PRODUCTS = 8
SD_FLOOR = 1e-8
TRANSFORMS = (np.positive, np.arcsinh, np.sin, np.square)
CONFOUNDING = {"low": (0.35, 0.5), "high": (1.25, 1.5)}
"""The latent score's weight in the treatment and in the outcome."""
RELIABILITY = {"low": 0.2, "high": 0.8}

Rows = Float[np.ndarray, "rows columns"]
RowMap = Callable[[Rows], Rows]


class Cell(NamedTuple):
    family: str
    confounding: str
    proxies: str


CELLS = {
    "-".join(levels): Cell(*levels)
    for levels in product(("linear", "nonlinear"), CONFOUNDING, RELIABILITY)
}
"""In the order of the paper's columns. The hardest is `nonlinear-high-low`."""


def _sd(values: np.ndarray) -> np.ndarray:
    return np.maximum(values.std(axis=0), SD_FLOOR)


def _standardised(function: RowMap, calibration: Rows) -> RowMap:
    reference = function(calibration)
    return lambda rows: (function(rows) - reference.mean(axis=0)) / _sd(reference)


def _nonlinear_basis(rng: np.random.Generator) -> RowMap:
    transforms = [TRANSFORMS[index] for index in rng.integers(len(TRANSFORMS), size=DIMENSION)]
    left, right = rng.permutation([*combinations(range(DIMENSION), 2)])[:PRODUCTS].T

    def basis(x: Rows) -> Rows:
        singles = [transform(column) for transform, column in zip(transforms, x.T, strict=True)]
        return np.column_stack([*singles, x[:, left] * x[:, right]])

    return basis


def _observed_functions(rng: np.random.Generator, calibration: Rows, is_linear: bool) -> RowMap:
    """The columns are b_tau, b_a, b_y, and then the blocks b_w and b_z."""
    basis = _standardised(np.positive if is_linear else _nonlinear_basis(rng), calibration)
    size = basis(calibration).shape[1]
    weights = rng.normal(scale=size**-0.5, size=(size, 3 + 2 * DIMENSION))
    return _standardised(lambda x: basis(x) @ weights, calibration)


def _whitening(calibration: Rows) -> RowMap:
    values, vectors = np.linalg.eigh(np.cov(calibration.T, bias=True) + 0.05 * np.eye(DIMENSION))
    return lambda rows: (rows - calibration.mean(axis=0)) @ (vectors / np.sqrt(values)) @ vectors.T


def _confounder(rows: Rows, innovation: Rows) -> Rows:
    return np.sqrt(0.75) * rows[:, DIMENSION:] + 0.5 * innovation


def semi_synthetic_case(
    source: str, cell: str, seed: int, *, n_rows: int, sources: str | Path | None = None
) -> Case:
    """One realisation of a source, from the folder `sources` or else from OpenML.

    One seed gives the same source rows in all cells, the same functions and disturbances within
    a family, and nested contexts with the same queries at every size.
    """
    if cell not in CELLS:
        raise ValueError(f"No cell {cell!r}. Choose from {', '.join(CELLS)}.")
    family, confounding, proxies = CELLS[cell]
    calibration, pool = load_source(source, sources)
    total = QUERIES + n_rows
    if total > len(pool):
        raise ValueError(f"{source} has rows for a context of {len(pool) - QUERIES}, not {n_rows}.")
    row_rng, linear_rng, nonlinear_rng = np.random.default_rng([name_seed(source), seed]).spawn(3)
    is_linear = family == "linear"
    fixed, innovations, blocks, noise, coins = (linear_rng if is_linear else nonlinear_rng).spawn(5)
    squash = np.positive if is_linear else np.arcsinh

    innovation = innovations.normal(size=(len(calibration), DIMENSION))
    hidden = squash(_confounder(calibration, innovation))
    whiten = _whitening(hidden)
    reference = whiten(hidden)
    direction = fixed.normal(size=DIMENSION)
    direction /= _sd(reference @ direction)
    functions = _observed_functions(fixed, calibration[:, :DIMENSION], is_linear)
    intercept = fixed.uniform(-0.25, 0.25)

    rows = pool[row_rng.permutation(len(pool))[:total]]
    innovation, w_noise, z_noise = blocks.normal(size=(total, 3, DIMENSION)).swapaxes(0, 1)
    x, latent = rows[:, :DIMENSION], whiten(squash(_confounder(rows, innovation)))
    scalars, b_w, b_z = np.split(functions(x), [3, 3 + DIMENSION], axis=1)
    b_tau, b_a, b_y = scalars.T

    def measure(offset: Rows, error: Rows) -> Rows:
        mixing = random_rotation(fixed, DIMENSION).T
        scale = np.sqrt(1 / RELIABILITY[proxies] - 1) * _sd(reference @ mixing)
        return squash(latent @ mixing + 0.5 * offset + scale * error)

    alpha, gamma = CONFOUNDING[confounding]
    score, cate = latent @ direction, 0.5 + b_tau
    propensity = np.clip(expit(intercept + 0.5 * b_a + alpha * score), 0.02, 0.98)
    treatment = coins.random(total) < propensity
    roles = {
        "treatment": treatment,
        "outcome": b_y + gamma * score + noise.normal(size=total) + treatment * cate,
        "outcome_proxies": measure(b_w, w_noise),
        "treatment_proxies": measure(b_z, z_noise),
        "covariates": x,
    }
    context = {role: column[QUERIES:] for role, column in roles.items()}
    ate = 0.5 + float(functions(pool[:, :DIMENSION])[:, 0].mean())
    return Case(context, x[:QUERIES], cate[:QUERIES], ate=ate)
