"""The parts of the router's evaluation. Each gives tables, by title."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import bootstrap

from experiments.designs.appliances import appliance_cases
from experiments.routing.banks import Cell, joined, open_banks
from experiments.routing.conformal import conformal_quantile
from experiments.routing.examples import Example, mechanism_of
from experiments.routing.invariance import shifts, tied
from experiments.routing.policies import fit_policies, verdicts
from experiments.routing.protocol import Protocol
from experiments.routing.trials import (
    PRODUCT,
    Trials,
    describe_trials,
    effect_cases,
    try_effects,
    try_regimes,
    try_stress,
)
from prior.worlds.sampler import FRESH, HELD_OUT, STREAMS, UNANSWERABLE, Stream
from proximal_jax.router.learned.brief import EXPERTS
from proximal_jax.router.learned.store import Router

Tables = dict[str, pd.DataFrame]


def _by_row(rows: dict[str, dict[str, float]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index")


@dataclass(frozen=True)
class Rounds:
    protocol: Protocol
    router: Router
    stream: Stream
    banks: Path
    data: Path | None

    @cached_property
    def _policies(self) -> Callable[[Example], pd.DataFrame]:
        def bank(stream: Stream, *groups: str) -> Example:
            names = chain(*(self.protocol.scenarios[group] for group in groups))
            counts = {Cell(name, "paper"): self.protocol.tables[stream] for name in names}
            return joined(open_banks(self.banks, stream, counts).values())

        return fit_policies(
            self.router, bank("tuning", "answerable"), bank("training", "answerable")
        )

    def _try(self, bank: str, scenario: str, *, compare: bool = False) -> Trials:
        stream: Stream = "calibration" if bank == "calibration" else self.stream
        cases = effect_cases(stream, scenario, self.protocol.tables[bank])
        return try_effects(cases, self.protocol.level, compare=compare)

    def _errors(self, trials: Trials) -> pd.DataFrame:
        own = trials.product.MAE.rename(PRODUCT)
        return pd.concat([own, self._policies(trials.examples), trials.comparators], axis=1)

    def _ranking(self, tests: dict[str, Trials], calibrating: dict[str, Trials]) -> Tables:
        """Every method's interval here is its own absolute error's quantile, in that scenario."""
        plan = self.protocol
        errors, seen = (
            pd.concat({name: self._errors(x) for name, x in bank.items()}).dropna(axis=1)
            for bank in (tests, calibrating)
        )
        radii = seen.groupby(level=0).agg(conformal_quantile, plan.level)
        is_covered = errors.le(radii[errors.columns], level=0)
        gaps = errors.sub(errors[PRODUCT], axis=0)
        bounds = bootstrap(
            (gaps.to_numpy(),),
            np.mean,
            n_resamples=plan.bootstrap["draws"],
            batch=100,
            method="percentile",
            rng=plan.bootstrap["seed"],
        ).confidence_interval
        cells = errors.groupby(level=0, sort=False).mean()
        ranking = pd.DataFrame(
            {
                "MAE": errors.mean(),
                "Worst cell": cells.max(),
                "Gap from": pd.Series(bounds.low, gaps.columns),
                "Gap to": pd.Series(bounds.high, gaps.columns),
                "Coverage": is_covered.mean(),
            }
        )
        sizes = errors.groupby(level=0, sort=False).size()
        own = {name: self._policies(x.examples).filter(EXPERTS) for name, x in tests.items()}
        oracles = {
            "Oracle: each cell's best expert": [x.mean().min() for x in own.values()],
            "Oracle: each table's best expert": [x.min(axis=1).mean() for x in own.values()],
        }
        for name, means in oracles.items():
            ranking.loc[name, ["MAE", "Worst cell"]] = np.average(means, weights=sizes), max(means)
        return {
            "methods": ranking.sort_values("MAE"),
            "cells": _by_row({name: describe_trials(x) for name, x in tests.items()}),
        }

    def _pathways(self, scenario: str, example: Example) -> dict[str, float]:
        brief, labels = example
        found, is_heard = verdicts(self.router, brief), brief.opinions.is_suitable
        errors = np.abs(brief.opinions.effects - labels.effect[:, None]).mean(axis=0)
        best = np.where(is_heard.any(axis=0), errors, np.inf).argmin()
        return {
            "Weight of the cell's best expert": found.weights[:, best].mean(),
            "Gate": found.gate.mean(),
            "Correction": np.mean(np.abs(found.correction) * labels.unit),
            "Right mechanism": np.mean(found.mechanisms.argmax(axis=1) == mechanism_of(scenario)),
            "Top particle's score": np.exp(found.particles.log_scores).max(axis=1).mean(),
            "Error over spread": np.sqrt(
                np.mean(((found.estimate - labels.effect) / found.spread) ** 2)
            ),
        }

    def confirmatory(self) -> Tables:
        tests, calibrating = (
            {s: self._try(bank, s, compare=True) for s in self.protocol.scenarios["answerable"]}
            for bank in ("confirmatory", "calibration")
        )
        pathways = _by_row({name: self._pathways(name, x.examples) for name, x in tests.items()})
        return self._ranking(tests, calibrating) | {"pathways": pathways}

    def regimes(self) -> Tables:
        count, names = self.protocol.tables["regime"], self.protocol.scenarios["regime"]
        return {"structure": _by_row({s: try_regimes(self.stream, s, count) for s in names})}

    def stress(self) -> Tables:
        count = self.protocol.tables["stress"]
        return {"cells": _by_row({s: try_stress(self.stream, s, count) for s in UNANSWERABLE})}

    def unfamiliar(self) -> Tables:
        held_out = (*HELD_OUT, *(FRESH if self.stream == "test" else ()))
        banks = dict.fromkeys(self.protocol.scenarios["broad"], "broad") | {
            name: "held_out" for name in held_out if not name.startswith("regime")
        }
        return {
            "cells": _by_row({s: describe_trials(self._try(bank, s)) for s, bank in banks.items()})
        }

    def invariance(self) -> Tables:
        count, names = self.protocol.tables["invariance"], self.protocol.scenarios["answerable"]
        questions = [q for name in names for q, _ in effect_cases(self.stream, name, count)]
        return {"shifts": shifts(questions), "tied": shifts(map(tied, questions[::5]))}

    def long(self) -> Tables:
        plan, count = self.protocol, self.protocol.tables["long"]
        tables: dict[str, dict[str, dict[str, float]]] = {"cells": {}, "structure": {}}
        for name in plan.scenarios["long"]:
            for units in plan.long_units:
                label, asked = f"{name}, {units:,} rows", (self.stream, name, count, (units, units))
                if name.startswith("regime"):
                    tables["structure"][label] = try_regimes(*asked)
                else:
                    tables["cells"][label] = describe_trials(
                        try_effects(effect_cases(*asked), plan.level)
                    )
        return {name: _by_row(rows) for name, rows in tables.items()}

    def appliances(self) -> Tables:
        if self.data is None:
            raise ValueError("The appliances round needs --data, a folder with appliances.csv.gz.")
        plan, readings = self.protocol.appliances, pd.read_csv(self.data / "appliances.csv.gz")

        def bank(count: int, *, is_test: bool) -> dict[str, Trials]:
            seed = STREAMS.index(self.stream if is_test else "calibration")
            cases = appliance_cases(
                readings, plan.covariates, plan.units, count, seed, is_test=is_test
            )
            return {"appliances": try_effects(cases, self.protocol.level, compare=True)}

        return self._ranking(bank(plan.test, is_test=True), bank(plan.calibration, is_test=False))
