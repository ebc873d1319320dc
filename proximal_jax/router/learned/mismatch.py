"""Whether a table is unlike those that the router was calibrated on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from proximal_jax.router.learned.brief import EXPERTS, Brief

Scores = Float[np.ndarray, "briefs signals"]
_TAILS = np.array([0.999, 0.5, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.001])
_FITTED = [EXPERTS.index(name) for name in ("linear", "interaction", "aipw", "null")]


def _profile(briefs: Brief) -> Float[np.ndarray, "briefs traits"]:
    """The table's sizes, the experts' disagreement, and the shape of the residuals."""
    effects, errors = briefs.opinions[:2]
    effect, unit, misfit = (briefs.opinions.of_reference(x)[:, None] for x in briefs.opinions[:3])
    residuals = np.abs(briefs.cells.values[..., 1].astype(float))
    return np.column_stack(
        [
            briefs.facts,
            np.log(unit),
            np.log(misfit),
            np.arcsinh((effects[:, _FITTED] - effect) / unit),
            np.log(errors[:, _FITTED[:-1]] / unit),
            np.log(residuals.sum(axis=1) / briefs.cells.n_rows + 1e-6),
        ]
    )


def _signals(briefs: Brief, centre: np.ndarray, whitening: np.ndarray) -> Scores:
    distances = np.linalg.norm((_profile(briefs) - centre) @ whitening, axis=1)
    return np.column_stack([briefs.lack_of_fit, distances])


@dataclass(frozen=True)
class Familiarity:
    """What the calibration tables looked like."""

    centre: list[float]
    whitening: list[list[float]]
    quantiles: list[list[float]]
    """Of each signal."""

    @classmethod
    def fit(cls, briefs: Brief) -> Self:
        profile = _profile(briefs)
        centre, covariance = profile.mean(axis=0), np.cov(profile.T) + 1e-3 * np.eye(len(profile.T))
        # Whether a spillover was randomised never varies, and must not count as strange.
        whitening = (
            np.linalg.cholesky(np.linalg.inv(covariance)) * (np.ptp(profile, 0) > 0)[:, None]
        )
        centre, whitening = centre.round(3), whitening.round(3)
        quantiles = np.quantile(_signals(briefs, centre, whitening), 1 - _TAILS, axis=0).T
        return cls(centre.tolist(), whitening.tolist(), quantiles.round(3).tolist())

    def p_values(self, briefs: Brief) -> Float[np.ndarray, " briefs"]:
        """The share of calibration tables that are as extreme in either signal, at most."""
        signals = _signals(briefs, np.array(self.centre), np.array(self.whitening))
        # The nudge keeps a signal that never varies at the ordinary end.
        tails = [
            np.interp(x - 1e-9, known, _TAILS)
            for x, known in zip(signals.T, self.quantiles, strict=True)
        ]
        return np.minimum(len(tails) * np.min(tails, axis=0), 1)
