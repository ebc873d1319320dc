"""The constants that `python -m experiments.calibrate` fits, and the intervals that they give."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from proximal_jax.experts.proximal.bridge import Bridge
from proximal_jax.router.blend import BlendRule, Trust
from proximal_jax.study.coding import Matrix

SHIPPED = Path(__file__).with_name("calibration.json")


class Widths(NamedTuple):
    """At one number of rows: a weight for each of `variance_parts`, and the tails of the error."""

    rows: float
    weights: list[float]
    degrees_of_freedom: float


def panel_name(has_network: bool) -> str:
    return "with_network" if has_network else "classical"


@dataclass(frozen=True)
class Calibration:
    weights_sha256: str
    """Of the network that the constants were fitted with."""
    network_range: dict[str, int]
    """The most rows, covariates and proxies in a role on which the network takes part."""
    rule: BlendRule
    widths: dict[str, list[Widths]]
    """By `panel_name`. Tables that the network leaves alone are wider, and harder."""
    fitted_on: dict[str, Any]

    def widths_at(
        self, rows: float, has_network: bool
    ) -> tuple[Float[np.ndarray, " parts"], float]:
        stratum = self.widths[panel_name(has_network)]
        sizes = np.log([widths.rows for widths in stratum])
        table = np.array([[*widths.weights, widths.degrees_of_freedom] for widths in stratum])
        *weights, tails = (np.interp(np.log(rows), sizes, column) for column in table.T)
        return np.array(weights), float(tails)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"


@cache
def read_calibration(path: Path = SHIPPED) -> Calibration:
    table = json.loads(path.read_text())
    rule = {
        part: {name: Trust(*x) for name, x in trust.items()}
        for part, trust in table["rule"].items()
    }
    widths = {panel: [Widths(*x) for x in rows] for panel, rows in table["widths"].items()}
    return Calibration(**table | {"rule": BlendRule(**rule), "widths": widths})


def misjudgement(correction: float, variance: float) -> float:
    """A variance as large as a shrunk correction's square, capped so that more rows remove it."""
    return 1 / (1 / max(correction**2, 1e-12) + 1 / (4 * variance + 1e-12))


def variance_parts(
    bridge: Bridge, second_moments: Matrix
) -> Float[np.ndarray, "parts basis basis"]:
    """Covariances of the effect's coefficients, which calibration weighs and adds.

    Beside the posterior's own two parts are two that allow for a misjudged prior, at every row
    alike: one as large as the mean variance, and one as large as the squared correction.
    """
    everywhere = np.zeros_like(bridge.covariance)
    everywhere[0, 0] = 1
    mean_variance = np.sum(second_moments * bridge.covariance)
    correction = misjudgement(bridge.effect[0] - bridge.adjusted[0], mean_variance)
    return np.array(
        [
            bridge.covariance,
            *(everywhere * x for x in (bridge.level_variance, mean_variance, correction)),
        ]
    )
