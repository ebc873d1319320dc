"""Bringing a table within the columns and rows that a network was trained on, losing none."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Int
from scipy.linalg import orth

from proximal_jax.experts.regression import Fit, Regression
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study

_SMALLEST_ARM_SHARE = 0.1


@dataclass(frozen=True)
class CovariateScores:
    """The few functions of the covariates that stand in for all of them."""

    scores: dict[str, Fit]
    kept: list[int]

    def __call__(self, covariates: Matrix) -> Matrix:
        return np.column_stack(
            [*(score(covariates) for score in self.scores.values()), covariates[:, self.kept]]
        )


def _without(values: np.ndarray, controls: Matrix) -> np.ndarray:
    basis = orth(np.column_stack([np.ones(len(values)), controls]), rcond=1e-9)
    return values - basis @ (basis.T @ values)


def reduce_covariates(study: Study, room: int) -> tuple[Study, CovariateScores]:
    """Take the covariates out of the outcome and the proxies, and keep what still matters.

    Subtracting a function of the covariates changes neither the effect nor a proxy's validity.
    What remains is how they steer the treatment and how they modify its effect.
    """
    regression = Regression(study.covariates)

    def unexplained(block: Matrix) -> Matrix:
        return np.column_stack([column - regression.fit(column)[1] for column in block.T])

    z, w = unexplained(study.treatment_proxies), unexplained(study.outcome_proxies)
    outcome = study.outcome - regression.fit(study.outcome)[1]
    propensity, held_out_propensity = regression.fit(study.treatment.astype(float))
    surprise = study.treatment - np.clip(held_out_propensity, 0.01, 0.99)
    # The proxies soak up noise. The level is then wrong, but only the shape is used.
    effect, held_out_effect = regression.fit(
        _without(outcome, np.column_stack([surprise, z, w])), surprise
    )

    # A held-out propensity would give each row's own arm away where covariates are discrete.
    candidates = [
        ("a leave-one-out effect score", effect, held_out_effect),
        ("a treatment score", propensity, propensity(study.covariates)),
    ]
    fits = [candidate for candidate in candidates if not candidate[1].is_constant][:room]
    modifiers = dict.fromkeys(column for term in effect.terms for column in term.columns)
    kept = [*modifiers][: room - len(fits)]
    covariates = np.column_stack([*(column for *_, column in fits), study.covariates[:, kept]])
    reduced = replace(
        study, covariates=covariates, treatment_proxies=z, outcome_proxies=w, outcome=outcome
    )
    return reduced, CovariateScores({name: fit for name, fit, _ in fits}, kept)


def reduce_proxies(study: Study, room: int) -> Study:
    """Replace a wide block of proxies by its combinations that best predict the other block."""
    controls = np.column_stack([study.treatment, study.covariates])
    blocks = (study.treatment_proxies, study.outcome_proxies)
    residuals = [_without(block, controls) for block in blocks]
    bases = [orth(residual, rcond=1e-7) for residual in residuals]
    left, correlations, right = np.linalg.svd(bases[0].T @ bases[1], full_matrices=False)
    # Pairs that agree no better than chance would pass for good proxies, and are left out.
    chance = sum(np.sqrt(basis.shape[1] / study.n_rows) for basis in bases)
    count = int(np.clip(np.sum(correlations > chance), 1, room))

    def narrowed(block: Matrix, residual: Matrix, variates: Matrix) -> Matrix:
        if block.shape[1] <= room:
            return block
        combined = block @ np.linalg.lstsq(residual, variates[:, :count], 1e-7)[0]
        return combined * np.where((combined**3).sum(axis=0) < 0, -1, 1)

    z, w = map(narrowed, blocks, residuals, (bases[0] @ left, bases[1] @ right.T))
    return replace(study, treatment_proxies=z, outcome_proxies=w)


def deal_rows(treatment: Bool[np.ndarray, " rows"], room: int) -> list[Int[np.ndarray, " _"]]:
    """Deal each arm's rows out in turn. A rare arm goes round again, so every hand has some."""
    if len(treatment) <= room:
        return [np.arange(len(treatment))]
    rare, common = sorted((np.flatnonzero(treatment), np.flatnonzero(~treatment)), key=len)
    fewest = min(len(rare), int(_SMALLEST_ARM_SHARE * room))
    hands = -(-len(treatment) // room)
    while -(-len(common) // hands) + max(-(-len(rare) // hands), fewest) > room:
        hands += 1

    def rare_rows(hand: int) -> Int[np.ndarray, " _"]:
        if len(rare) // hands >= fewest:
            return rare[hand::hands]
        return rare[(np.arange(fewest) * hands + hand) * len(rare) // (fewest * hands)]

    return [np.concatenate([rare_rows(hand), common[hand::hands]]) for hand in range(hands)]
