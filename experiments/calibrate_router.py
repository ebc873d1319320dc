"""Decide where the router answers, and fit its intervals, thresholds and mismatch signal."""

import json
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import tyro

from experiments import command
from experiments.configuration import read_config
from experiments.diagnostics.tables import frame_markdown
from experiments.routing.banks import FOLDER, SIZES, Cell, joined, open_banks, picked
from experiments.routing.config import CONFIGS, RouterTrainingConfig
from experiments.routing.conformal import conformal_quantile, worst_quantile
from experiments.routing.contest import FALSE_SPLITS, bic_rule, contest
from experiments.routing.examples import Example
from experiments.routing.policies import verdicts
from prior.worlds.sampler import Stream
from proximal_jax.files import write_atomically
from proximal_jax.router.learned import standards, store
from proximal_jax.router.learned.brief import CLASSES
from proximal_jax.router.learned.mismatch import Familiarity
from proximal_jax.router.learned.standards import LEVELS, MISMATCH, Band, Standards, Stratum

_STRATA = {
    "tuning": [{"paper": 400}, {"medium": 100, "long": 100}],
    "calibration": [{"short": 100, "paper": 500}, {"medium": 200, "long": 200}],
}
"""Examples of each scenario by size, for short tables and then for longer ones."""
_STATIONARY = ["regime/smooth", "regime/null", "regime/varied_smooth"]


def fit_stratum(
    router: store.Router, query: str, rows: tuple[int, int], groups: list[Example]
) -> Stratum:
    """`groups` has one bank for each scenario."""
    familiarity = Familiarity.fit(joined(groups).brief)
    groups = [picked(x, familiarity.p_values(x.brief) >= MISMATCH) for x in groups]
    judged = [(x, verdicts(router, x.brief)) for x in groups]
    if query == "regime":
        logits = np.concatenate([verdict.change.logit for _, verdict in judged])
        critical = round(conformal_quantile(logits, 1 - FALSE_SPLITS), 3)
        return Stratum(query, *rows, familiarity, critical=critical)
    scores = [Band.of(x.brief, v).score(x.labels.effect) for x, v in judged]
    radii = [round(worst_quantile(scores, level), 3) for level in LEVELS]
    return Stratum(query, *rows, familiarity, radii)


def calibrate(
    weights: Path = store.SHIPPED,
    ship: bool = False,
    banks: Path = FOLDER,
    workers: int = 1,
) -> None:
    """Hold the contest on the tuning stream, and calibrate its winners on another.

    Args:
        weights: A file from `experiments.export_router`. By default, the package's own.
        ship: Calibrate, and replace the package's weights and constants, after the contest.
        banks: Where simulated examples are kept. Those that are missing are made first.
        workers: Processes that make examples.
    """
    router = store.load_router(weights)
    scenarios = read_config(RouterTrainingConfig, "compact", CONFIGS).data.training

    def groups(stream: Stream, query: str, sizes: dict[str, int]) -> list[Example]:
        names = [name for name in scenarios if name.startswith(query)]
        if (stream, query) == ("calibration", "regime"):
            names = _STATIONARY
        each = ({Cell(name, size): count for size, count in sizes.items()} for name in names)
        return [joined(open_banks(banks, stream, x, workers).values()) for x in each]

    outcomes, strata = {}, []
    for query, (tuning, calibrating) in product(CLASSES, zip(*_STRATA.values(), strict=True)):
        most_rows = max(SIZES[size][1] for size in tuning)
        found = contest(router, query, groups("tuning", query, tuning))
        outcomes[f"{query}, up to {most_rows:,} rows"] = found
        # Its ATE is the mean of a curve, so the proximal class could not use a router's as it is.
        if ship and found["Wins"] and query != "proximal":
            seen = groups("calibration", query, calibrating)
            strata.append(
                fit_stratum(
                    router, query, (min(SIZES[size][0] for size in calibrating), most_rows), seen
                )
            )
    print(frame_markdown("Class", pd.DataFrame.from_dict(outcomes, orient="index"), "{:.4f}"))
    if not ship:
        return
    stationary = [
        x for sizes in _STRATA["calibration"] for x in groups("calibration", "regime", sizes)
    ]
    evidence, _ = bic_rule(joined(stationary).brief)
    critical = round(conformal_quantile(evidence, 1 - FALSE_SPLITS), 3)
    write_atomically(store.SHIPPED, weights.read_bytes())
    fitted = asdict(Standards(router.sha256, critical, strata))
    write_atomically(standards.SHIPPED, f"{json.dumps(fitted)}\n".encode())


if __name__ == "__main__":
    command.run(lambda: tyro.cli(calibrate))
