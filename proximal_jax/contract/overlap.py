"""The support gates that every class of effect shares: enough units, and arms that are alike."""

from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool
from scipy.optimize import isotonic_regression

from proximal_jax.contract.status import Objection, Status
from proximal_jax.experts.adjustment import Adjustment
from proximal_jax.study.canonical import is_determined
from proximal_jax.study.sampling import Vector, kish
from proximal_jax.study.study import Study

MIN_ROWS = 50
MIN_ARM_ROWS = 5
MIN_CLUSTERS, MIN_ARM_CLUSTERS = 10, 4
_ROWS_PER_COVARIATE = 3
_LOPSIDED_ODDS, _MOST_LOPSIDED, _NOTABLY_LOPSIDED = 50.0, 0.25, 0.05
_BINS = 10


def scarcity(study: Study) -> Objection | None:
    smaller_arm = min(study.n_treated, study.n_rows - study.n_treated)
    if study.n_rows < MIN_ROWS or smaller_arm < MIN_ARM_ROWS:
        return Objection(
            Status.UNSUPPORTED,
            f"There are too few rows: {study.n_rows}, with {smaller_arm} in the smaller arm.",
            f"Bring at least {MIN_ROWS} rows, with {MIN_ARM_ROWS} or more in each arm.",
        )
    clusters, weights = study.sampling.clusters, study.sampling.weights
    in_smaller_arm = min(
        kish(np.bincount(clusters, weights * (study.treatment == arm))) for arm in (False, True)
    )
    count = study.sampling.degrees_of_freedom + 1
    if round(count) < MIN_CLUSTERS or round(in_smaller_arm) < MIN_ARM_CLUSTERS:
        return Objection(
            Status.UNSUPPORTED,
            f"Given their sizes and weights, the rows amount to {count:.0f} independent clusters, "
            f"with {in_smaller_arm:.0f} in the smaller arm. That is too few to measure the error.",
            f"Bring at least {MIN_CLUSTERS} of like weight, with {MIN_ARM_CLUSTERS} or more in "
            "each arm. If the clusters are a few sites, name the site as a covariate instead.",
        )
    if is_determined(study.treatment[:, None] - study.treatment.mean(), study.covariates)[0]:
        return Objection(
            Status.UNSUPPORTED,
            "The covariates fix the treatment, so no treated and untreated rows are alike.",
            "Leave out the covariates that decide or record the treatment.",
        )
    return None


def crowding(n_rows: int, n_covariates: int) -> Objection | None:
    """For methods that shrink no covariate."""
    needed = max(MIN_ROWS, _ROWS_PER_COVARIATE * n_covariates)
    if n_rows < needed:
        return Objection(
            Status.UNSUPPORTED,
            f"{n_rows} rows are too few for {n_covariates} coded covariates.",
            f"Bring {needed} rows or more.",
        )
    return None


def _lopsided(chance: Vector, mass: Vector, share: float) -> float:
    low, high = np.sort([chance * (1 - share), (1 - chance) * share], axis=0)
    return float(mass[high > _LOPSIDED_ODDS * low].sum() / mass.sum())


def _histogram(chance: Vector, mass: Vector) -> tuple[float, ...]:
    # Chances are ratios of counts, so many lie on an edge, where rounding must not choose the bin.
    bins = np.minimum((_BINS * chance).round(8).astype(int), _BINS - 1)
    return tuple(np.bincount(bins, mass, _BINS).round(6).tolist())


class Overlap(NamedTuple):
    lopsided_share: float
    """Of rows whose odds of their condition are over 50 times above or below the table's."""
    effective_rows: float
    condition: str = "treatment"
    counts: tuple[tuple[float, ...], ...] = ()
    """Weighted rows outside the arm and in it, in equal bins of their chance of being in it."""

    @classmethod
    def measure(
        cls, score: Vector, arm: Bool[np.ndarray, " rows"], weights: Vector, effective_rows: float
    ) -> Self:
        """`score` ranks the rows by their chance of being in the arm, and has not seen them."""
        _, tie = np.unique(score.round(8), return_inverse=True)
        mass, in_arm = np.bincount(tie, weights), np.bincount(tie, weights * arm)
        chance = isotonic_regression(in_arm / mass, weights=mass).x
        return cls(
            _lopsided(chance, mass, weights @ arm / weights.sum()),
            effective_rows,
            counts=(_histogram(chance, mass - in_arm), _histogram(chance, in_arm)),
        )

    @classmethod
    def of_arms(cls, adjustment: Adjustment) -> Self:
        score, study = adjustment.held_out_propensity, adjustment.study
        found = cls.measure(
            score, study.treatment, study.sampling.weights, adjustment.effective_rows
        )
        if study.features["treatment"][0].scale > 0:
            return found
        # The study's canonical form swapped the user's arms.
        return found._replace(counts=tuple(arm[::-1] for arm in found.counts[::-1]))

    @classmethod
    def for_weighting(cls, adjustment: Adjustment) -> Self:
        """Stricter: a few stray rows of a rare arm do not vouch for a region that it shuns."""
        found, sampling = cls.of_arms(adjustment), adjustment.sampling
        share = float(sampling.mean(adjustment.study.treatment))
        modelled = _lopsided(adjustment.logistic_propensity(), sampling.weights, share)
        return found._replace(lopsided_share=max(found.lopsided_share, modelled))

    @property
    def _surely_lopsided(self) -> float:
        """By chance alone, the ends of a short table hold a single arm."""
        return self.lopsided_share - 2 / np.sqrt(self.effective_rows)

    def diagnostics(self) -> dict[str, Any]:
        """For a result. The counts are enough to draw the overlap, and hold no rows."""
        counts = dict(zip(("control", "treated"), map(list, self.counts), strict=False))
        return {"lopsided_share": self.lopsided_share, "overlap_counts": counts}

    def objection(self) -> Objection | None:
        if self._surely_lopsided <= _MOST_LOPSIDED:
            return None
        return Objection(
            Status.UNSUPPORTED,
            f"The arms do not overlap: for {self.lopsided_share:.0%} of rows, the covariates "
            f"all but decide the {self.condition}.",
            f"Keep only the kinds of rows that could have had either {self.condition}, or leave "
            f"out covariates that record the {self.condition}.",
        )

    def cautions(self) -> list[str]:
        caution = (
            f"For {self.lopsided_share:.0%} of rows the covariates all but decide the "
            f"{self.condition}. Their effects are extrapolated."
        )
        return [caution] if self._surely_lopsided > _NOTABLY_LOPSIDED else []
