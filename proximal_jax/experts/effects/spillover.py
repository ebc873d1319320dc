"""The library for a spillover. The exposure is scaled so that the contrast runs from 0 to 1."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp, softmax

from proximal_jax.experts.basis import Basis
from proximal_jax.experts.effects.model import Estimate, Fold, Mask, OutcomeModel
from proximal_jax.experts.interactions import Signal
from proximal_jax.experts.search import choose_basis, linear_residuals
from proximal_jax.experts.shrinkage import Block
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Vector
from proximal_jax.study.spillover import SpilloverStudy

_KNOTS, _DEGREE = 24, 5
_LEVELS = np.array([0.0, 1.0])
_BENT_BASELINE, _MODIFIED, _WANDER, _BEND = 0.5, 0.05, 0.5, 2.0
"""Typical variances, over the noise's."""


def _knots(exposure: Vector) -> Float[np.ndarray, " knots"]:
    """Midway between observed values, and the same whichever way the exposure runs."""
    seen = np.unique(exposure)
    middles, edges = (seen[1:] + seen[:-1]) / 2, np.linspace(seen[0], seen[-1], _KNOTS + 1)
    return middles if len(middles) <= _KNOTS else (edges[1:] + edges[:-1]) / 2


def _steps(exposure: Vector, knots: np.ndarray) -> Matrix:
    return np.sign((exposure[:, None] - knots).round(8)) / 2


def _hinges(exposure: Vector, knots: np.ndarray) -> Matrix:
    past = exposure[:, None] - knots
    return np.hstack([np.maximum(past, 0), np.minimum(past, 0)])


def _one_of(linear: OutcomeModel, shapes: Callable[[Vector], Matrix]) -> Estimate:
    """A response of a single shape, averaged over the shapes by each fit's likelihood."""
    weights, rows = linear.sampling.weights, linear.effective_rows
    h, y = (
        linear_residuals(x, linear.controls, weights)
        for x in (shapes(linear.focus), linear.outcome)
    )
    squares = np.maximum(np.einsum("ij,ij->j", h, h), 1e-9)
    slopes, rises = y @ h / squares, np.diff(shapes(_LEVELS), axis=0)[0]
    remainders = np.maximum(y @ y - slopes**2 * squares, 1e-12)
    likelihoods = -rows / 2 * np.log(remainders)
    chances, effects = softmax(likelihoods), slopes * rises
    effect, residuals = chances @ effects, y - h @ (chances * slopes)
    inflation = len(y) / (len(y) - linear.controls.shape[1] - 2)
    within = inflation * linear.sampling.variance(h @ (chances * rises / squares) * residuals)
    variance = within + chances @ (effects - effect) ** 2
    misfit = np.exp(-2 / rows * logsumexp(likelihoods, b=1 / len(chances))) * inflation**2 / len(y)
    return Estimate(float(effect), float(np.sqrt(variance)), float(misfit))


def lack_of_fit(exposure: Vector, controls: Matrix, outcome: Vector) -> float:
    """The deviance that a polynomial removes, after the best single line, step or hinge."""
    knots, ones = _knots(exposure), np.ones(len(outcome))
    simple = np.column_stack([exposure, _steps(exposure, knots), _hinges(exposure, knots)])
    waves = np.polynomial.legendre.legvander(
        2 * (exposure - exposure.min()) / np.ptp(exposure) - 1, _DEGREE
    )
    h, y = (linear_residuals(x, controls, ones) for x in (simple, outcome))
    best = simple[:, np.argmax((y @ h) ** 2 / np.maximum(np.sum(h**2, axis=0), 1e-9))]
    before, after = (
        linear_residuals(outcome, np.column_stack([controls, best, extra]), ones).var() + 1e-12
        for extra in (waves[:, :0], waves[:, 1:])
    )
    return float((len(y) - controls.shape[1] - 2) * np.log(before / after))


def _design_based(linear: OutcomeModel, low: Mask, high: Mask) -> Estimate:
    """The gap between the mean outcomes near the two levels, over that between their exposures."""
    signs = high / high.sum() - low / low.sum()
    y, gap = linear.outcome, signs @ linear.focus
    residuals = y - np.where(high, y[high].mean(), y[low].mean())
    error = np.sqrt(linear.sampling.variance(signs * residuals)) / gap
    return Estimate(
        float(signs @ y / gap), float(error), float(np.mean(residuals[low | high] ** 2))
    )


def _flexible(
    linear: OutcomeModel, knots: np.ndarray, basis: Basis, features: Matrix
) -> OutcomeModel:
    """A random walk and its integral in the exposure, and bends in the controls."""
    exposure, width = linear.focus, linear.controls.shape[1]
    span = np.ptp(exposure)

    def shapes(at: Vector) -> Matrix:
        return np.hstack([_steps(at, knots), np.abs(at[:, None] - knots) / span])

    # With no rise between the two levels, they leave the whole effect to the focus.
    start, end = shapes(_LEVELS)

    def shrunk(rows: slice) -> Matrix:
        at = exposure[rows, None]
        level = shapes(exposure[rows]) - start - at * (end - start)
        modified = (at - exposure.mean()) / span * linear.controls[rows]
        return np.hstack([level, modified, features[rows, 1 + width :]])

    blocks = (
        Block("response", "step", (-2,), len(knots), _WANDER / len(knots)),
        Block("response", "hinge", (-2,), len(knots), _BEND / len(knots)),
        *basis.blocks("modified", _MODIFIED, 1.0)[1 : 1 + width],
        *basis.blocks("baseline", _BENT_BASELINE, 1.0)[1 + width :],
    )
    return replace(linear, shrunk=shrunk, blocks=blocks)


def _representer(fold: Fold, rows: float) -> Vector:
    """The weights by which the model, fitted without the fold, estimates the effect."""
    return fold.design @ fold.fit.inverse[:, 0] * (rows - fold.design.effective_rows)


def consult(study: SpilloverStudy, *, randomised: bool) -> dict[str, Estimate]:
    """Effects are in standard deviations of the study's outcome."""
    outcome, exposure, controls = study.units.outcome, study.exposure, study.controls
    sampling, knots = study.units.sampling, _knots(exposure)
    centred = exposure - exposure.mean()
    both = np.column_stack([exposure, controls])
    rows = sampling.effective_rows(centred * linear_residuals(outcome, both, sampling.weights))
    linear = OutcomeModel(outcome, exposure, controls, sampling, rows)
    modifiers = [Block("modified", "line", (j,), 1, _MODIFIED) for j in range(controls.shape[1])]
    interaction = replace(
        linear,
        shrunk=lambda r: centred[r, None] / centred.std() * controls[r] / 3,
        blocks=(*modifiers,),
    )
    observed = np.column_stack([outcome, exposure])

    def signals(_: Matrix) -> list[Signal]:
        return [Signal(column, np.ones(len(column))) for column in observed.T]

    flexible = _flexible(linear, knots, *choose_basis(controls, observed, signals, sampling, rows))
    found = {
        "linear": linear.estimate(),
        "interaction": interaction.estimate(),
        "spline": flexible.estimate(),
        "aipw": flexible.debiased(
            lambda fold: _representer(fold, rows), lambda fit: fit[0]
        ).average(),
        "piecewise": _one_of(linear, lambda at: _hinges(at, knots)),
        "threshold": _one_of(linear, lambda at: _steps(at, knots)),
        "null": linear.null(),
    }
    return found | ({"design": _design_based(linear, *study.near_levels)} if randomised else {})
