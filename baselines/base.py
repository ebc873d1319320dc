"""What the nonlinear baselines share: the average, modifiers, refusals and the tuning clock."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from proximal_jax.analysis.estimator import EffectEstimator
from proximal_jax.analysis.result import AverageEffect, Result, refusal
from proximal_jax.contract.status import Objection, Status
from proximal_jax.experts.regression import Regression
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study

Vector = Float[np.ndarray, " rows"]
Mask = Bool[np.ndarray, " rows"]
_QUERY_CHUNK = 1024
_GRIDS = {"scales", "penalties", "widths", "depths", "learning_rates", "epochs"}


class Unavailable(ValueError):
    """A pretrained model's package or weights cannot be had."""


@contextmanager
def refusing_if_unavailable(result: Result) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        remedy = "Supply the model, or leave this method out."
        objection = Objection(Status.MODEL_UNAVAILABLE, str(error), remedy)
        raise refusal(replace(result, ate=None), objection) from error


class Stopwatch:
    """Adds up the time spent inside it."""

    seconds = 0.0

    def __enter__(self) -> None:
        self._start = perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += perf_counter() - self._start


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def in_chunks(rows: Matrix, size: int) -> list[Matrix]:
    return np.split(rows, range(size, len(rows), size))


def held_out_rows(treatment: Mask, fraction: float, rng: np.random.Generator) -> Mask:
    """A random share of each arm, but never all or none of it."""
    if not 0 < fraction < 1:
        raise ValueError(f"validation_fraction must lie between 0 and 1, not {fraction}.")
    held_out = np.zeros(len(treatment), bool)
    for arm in (np.flatnonzero(treatment), np.flatnonzero(~treatment)):
        held_out[rng.permutation(arm)[: np.clip(round(fraction * len(arm)), 1, len(arm) - 1)]] = 1
    return held_out


class Baseline(EffectEstimator):
    """A method that gives each fitted row a contrast, whose mean is its ATE (appendix E).

    The contrasts' regression on a subset of the covariates is the effect given those modifiers.
    """

    max_rows: int | None = None

    @abstractmethod
    def _learn(self, study: Study) -> Vector:
        """Fit, and return the rows' contrasts."""

    @abstractmethod
    def _effects(self, covariates: Matrix) -> Vector:
        """The effect given all of the covariates, of which there is at least one."""

    def _fit(self, study: Study, result: Result) -> Result:
        for name, grid in self.get_params().items():
            if name in _GRIDS and (np.ndim(grid) != 1 or min(grid, default=0) <= 0):
                raise ValueError(f"{name} must be a list of positive numbers, not {grid!r}.")
        if self.max_rows is not None and study.n_rows > self.max_rows:
            reason = f"{self.method} takes at most {self.max_rows:,} rows, not {study.n_rows:,}."
            remedy = "Use a sample of the rows or, with the memory and time, raise max_rows."
            raise refusal(result, Objection(Status.OUT_OF_SCOPE, reason, remedy))
        self.study_, self.tuning_ = study, Stopwatch()
        with refusing_if_unavailable(result):
            self.contrasts_ = self._learn(study)
        return replace(result, ate=AverageEffect(float(self.contrasts_.mean()) * study.effect_unit))

    @property
    def tuning_seconds_(self) -> float:
        """The time that went into choosing hyperparameters."""
        return self.tuning_.seconds

    def _given_modifiers(self, modifiers: Matrix, queries: Matrix) -> Vector:
        return Regression(modifiers).fit(self.contrasts_)[0](queries)

    def _predict(self, queries: Matrix) -> Vector:
        if not queries.size:
            return np.full(len(queries), self.contrasts_.mean())
        with refusing_if_unavailable(self.result_):
            if self.study_.modifiers is not None:
                return self._given_modifiers(self.study_.modifiers, queries)
            return np.concatenate([*map(self._effects, in_chunks(queries, _QUERY_CHUNK))])
