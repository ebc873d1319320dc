"""Every expert's opinion of one study, as coefficients of a common basis."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from proximal_jax.experts.proximal.bridge import Bridge, Coefficients
from proximal_jax.experts.proximal.linear import NotEstimable, two_stage
from proximal_jax.experts.proximal.minimax import doubly_robust_scores
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.experts.proximal.robust import whiten
from proximal_jax.experts.search import linear_residuals
from proximal_jax.experts.shrinkage import fit_each, fit_shrunk, typical_prior
from proximal_jax.study.sampling import Vector
from proximal_jax.study.study import Study

ANCHOR = "bridge"
LEVEL_EXPERTS = ("regression", "mirrored_bridge", "two_stage", "doubly_robust", "network")
SHAPE_EXPERTS = ("regression", "doubly_robust", "network")
_FOLDS, _WEIGHT_CAP, _PENALTY = 4, 20.0, 0.5


def _doubly_robust(nuisance: Nuisance, bridge: Bridge) -> Coefficients:
    """Cross-fitted bridges that are linear in the proxies, given scores of the covariates."""
    study, sampling, propensity = nuisance.study, nuisance.sampling, nuisance.propensity
    shape = nuisance.features @ bridge.effect
    outcome = study.outcome - nuisance.features @ bridge.baseline - nuisance.surprise * shape
    odds = np.clip([1 / propensity, 1 / (1 - propensity)], 0, _WEIGHT_CAP).T
    of_w, of_z = (
        whiten(np.column_stack([np.ones(len(odds)), odds, proxies.linear]), sampling.weights)
        for proxies in (nuisance.outcome_proxies, nuisance.treatment_proxies)
    )
    folds = sampling.folds(_FOLDS)
    if any(len(np.unique(study.treatment[folds != fold])) < 2 for fold in range(_FOLDS)):
        raise NotEstimable("One fold holds the whole of an arm.")
    penalty = _PENALTY * of_w.shape[1] / nuisance.effective_rows
    scores = shape + doubly_robust_scores(
        study.treatment,
        outcome,
        lambda _: (of_w, of_z),
        folds,
        [penalty],
        _WEIGHT_CAP,
        sampling.weights,
    )
    blocks = nuisance.basis.blocks("effect", 0.01, 100.0)
    return fit_shrunk(nuisance.by_covariates, scores[:, None], blocks).coefficients[:, 0]


def _narrowed(study: Study) -> Study:
    """In a linear model, the other columns' fitted values stand in exactly for the covariates."""
    others = np.column_stack(
        [study.treatment, study.outcome, study.treatment_proxies, study.outcome_proxies]
    )
    if study.covariates.shape[1] <= others.shape[1]:
        return study
    return replace(
        study,
        covariates=others - linear_residuals(others, study.covariates, study.sampling.weights),
    )


def classical_opinions(nuisance: Nuisance, bridge: Bridge) -> dict[str, Coefficients]:
    """The basis is centred, so the first coefficient is the average effect."""
    opinions = {
        ANCHOR: bridge.effect,
        "regression": bridge.adjusted,
        "mirrored_bridge": bridge.mirrored,
    }
    with suppress(NotEstimable):
        average = two_stage(_narrowed(nuisance.study), interacted=False).average
        opinions["two_stage"] = average * np.eye(len(bridge.effect))[0]
    with suppress(NotEstimable):
        opinions["doubly_robust"] = _doubly_robust(nuisance, bridge)
    return opinions


def as_opinion(nuisance: Nuisance, effects: Vector) -> Coefficients:
    """Effects that were given row by row."""
    prior = typical_prior(nuisance.basis.blocks("effect", 1.0, 1e6))
    return fit_each(nuisance.by_covariates, effects[:, None], prior)[:, 0]
