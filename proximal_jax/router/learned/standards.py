"""The constants that turn a verdict into an answer. `experiments.calibrate_router` fits them."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import dacite
import numpy as np
from jaxtyping import Float

from proximal_jax.router.learned.brief import Brief
from proximal_jax.router.learned.mismatch import Familiarity
from proximal_jax.router.learned.verdict import Verdict

SHIPPED = Path(__file__).with_name("standards.json")
LEVELS = (0.9, 0.95)
MISMATCH = 0.06
"""The p-value below which the router steps aside."""


class Band(NamedTuple):
    """An interval is this stretch, and a calibrated number of scales on each side.

    Shrinking a small effect to zero is right on average and wrong for that effect. So the stretch
    runs from the router's estimate to the reference expert's, and the scale is never less than
    that expert's standard error.
    """

    low: Float[np.ndarray, "*briefs"]
    high: Float[np.ndarray, "*briefs"]
    scale: Float[np.ndarray, "*briefs"]

    @classmethod
    def of(cls, briefs: Brief, verdicts: Verdict) -> Self:
        effect, error = map(briefs.opinions.of_reference, briefs.opinions[:2])
        low, high = np.sort([effect, verdicts.estimate], axis=0)
        return cls(low, high, np.maximum(verdicts.spread, error))

    def score(self, truth: Float[np.ndarray, "*briefs"]) -> Float[np.ndarray, "*briefs"]:
        return np.maximum(self.low - truth, truth - self.high) / self.scale


@dataclass(frozen=True)
class Stratum:
    query: str
    fewest_rows: int
    most_rows: int
    familiarity: Familiarity
    radii: list[float] | None = None
    """Of an effect's interval at each of `LEVELS`, in a band's scales."""
    critical: float | None = None
    """The regime decoder's log odds, past which a split is reported."""


@dataclass(frozen=True)
class Standards:
    weights_sha256: str
    critical_evidence: float
    """The difference in BIC past which a split is reported, where the decoder steps aside."""
    strata: list[Stratum]
    """The classes and sizes in which the router won."""

    def stratum(self, query: str, n_rows: int) -> Stratum | None:
        fitting = (s for s in self.strata if s.fewest_rows <= n_rows <= s.most_rows)
        return next((s for s in fitting if s.query == query), None)


@cache
def read_standards() -> Standards:
    return dacite.from_dict(Standards, json.loads(SHIPPED.read_text()))
