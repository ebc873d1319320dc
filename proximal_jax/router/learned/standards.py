"""The constants that turn a verdict into an answer. `experiments.calibrate_router` fits them."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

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


def difficulty(briefs: Brief, verdicts: Verdict) -> Float[np.ndarray, " briefs"]:
    """What an error is divided by, to give its conformal score.

    Shrinking a small effect to zero is right on average and wrong for that effect. So the distance
    from the reference expert counts too.
    """
    gaps = verdicts.estimate - briefs.opinions.of_reference(briefs.opinions.effects)
    return np.hypot(verdicts.spread, gaps / 2)


@dataclass(frozen=True)
class Stratum:
    query: str
    fewest_rows: int
    most_rows: int
    familiarity: Familiarity
    radii: list[float] | None = None
    """Of an effect's interval at each of `LEVELS`, in units of the difficulty."""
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
