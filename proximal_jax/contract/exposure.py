"""Whether a table holds both of the exposures that a spillover query compares."""

import numpy as np

from proximal_jax.contract.overlap import Overlap
from proximal_jax.contract.status import Objection, Status
from proximal_jax.experts.shrinkage import Design, fit_fixed
from proximal_jax.study.sampling import Sampling
from proximal_jax.study.spillover import SpilloverStudy

MIN_NEAR, MIN_BEYOND = 5, 2
"""Independent clusters with a unit near each level, and with one at that level or past it."""
_SCORE_PRIOR = 0.1


def absence(study: SpilloverStudy) -> Objection | None:
    clusters, beyond = study.units.sampling.clusters, (study.exposure <= 0, study.exposure >= 1)
    for level, is_near, is_beyond in zip(study.contrast, study.near_levels, beyond, strict=True):
        near, past = (len(np.unique(clusters[rows])) for rows in (is_near, is_beyond))
        if near < MIN_NEAR or past < MIN_BEYOND:
            return Objection(
                Status.UNSUPPORTED,
                f"An exposure of {level:g} barely occurs: {near} independent units are near it, "
                f"and {past} reach it.",
                f"Compare exposures that occur, or bring {MIN_NEAR} units near each level "
                f"and {MIN_BEYOND} that reach it.",
            )
    return None


def measure_overlap(study: SpilloverStudy) -> Overlap:
    """Between the units that are near one level, and those near the other."""
    low, high = study.near_levels
    arm, controls = high[low | high], study.controls[low | high]
    columns, ones = controls - controls.mean(axis=0), np.ones(len(arm))
    design = Design(columns.__getitem__, Sampling(ones, np.arange(len(arm))), len(arm))
    target = arm - arm.mean()
    fit = fit_fixed(design, target[:, None], np.full(columns.shape[1], _SCORE_PRIOR))
    score = target - (target - design @ fit.coefficients[:, 0]) / (1 - design.leverage(fit.inverse))
    return Overlap.measure(score, arm, ones, len(arm))._replace(condition="exposure")
