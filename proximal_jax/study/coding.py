"""Columns of any type as standardised numbers, in the same way for the table and for queries."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from proximal_jax.study import values
from proximal_jax.study.frames import Columns

Matrix = Float[np.ndarray, "rows features"]


@dataclass(frozen=True)
class NumericColumn:
    """The value, with the mean in place of a missing one, and whether it was missing."""

    mean: float
    n_missing: int
    is_date: bool = False

    def shown(self, value: float) -> float | str:
        """A value in the column's own terms: a date, where its numbers are days."""
        return values.date_of(value) if self.is_date else value

    def expand(self, column: pd.Series) -> list[np.ndarray]:
        found = values.numbers(column)
        if not self.n_missing and np.isnan(found).any():
            raise ValueError(
                f"Column {column.name!r} has missing values here, but had none in the fitted "
                "table, so their effect is unknown. Fill them in."
            )
        return [np.where(np.isnan(found), self.mean, found), np.isnan(found)]


@dataclass(frozen=True)
class TextColumn:
    """An indicator for every level, so that no level's name makes it the reference."""

    levels: list[str]
    literal: bool

    def expand(self, column: pd.Series) -> list[np.ndarray]:
        codes = pd.Index(self.levels).get_indexer(values.labels(column, literal=self.literal))
        if (codes < 0).any():
            raise ValueError(
                f"Column {column.name!r} has the level {column.iloc[np.argmax(codes < 0)]!r}, "
                f"which was not in the fitted table. Its levels are {self.levels}."
            )
        return [codes == code for code in range(len(self.levels))]


def describe(column: pd.Series) -> NumericColumn | TextColumn:
    if values.is_text(column):
        return TextColumn(values.levels(column), values.is_declared(column))
    found = values.numbers(column)
    found = found[~np.isnan(found)]
    mean = float(found.mean()) if len(found) else 0.0
    return NumericColumn(mean, len(column) - len(found), values.is_date(column))


class Feature(NamedTuple):
    column: Hashable
    part: int
    centre: float
    scale: float
    """Negative where the canonical form turns the feature round."""


def _features(name: Hashable, parts: list[np.ndarray]) -> Iterator[Feature]:
    for index, part in enumerate(parts):
        size = float(np.abs(part).max(initial=0))
        spread = float(np.std(part / size)) if size else 0.0
        if spread > 1e-14:  # Anything less is rounding error in a constant.
            yield Feature(name, index, float(part.mean()), spread * size)


@dataclass(frozen=True)
class Coding:
    """The recipe that turns one role's columns into features."""

    columns: dict[Hashable, NumericColumn | TextColumn]
    features: list[Feature]

    @classmethod
    def fit(cls, columns: Columns) -> Self:
        """Constant features are left out. Sorting by name decides which of two copies stays."""
        kinds = {name: describe(columns[name]) for name in sorted(columns, key=str)}
        found = (_features(name, kind.expand(columns[name])) for name, kind in kinds.items())
        return cls(kinds, [feature for features in found for feature in features])

    @property
    def used(self) -> list[Hashable]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    def apply(self, columns: Columns, n_rows: int) -> Matrix:
        matrix = np.empty((n_rows, len(self.features)), order="F")
        for name in self.used:
            parts = self.columns[name].expand(columns[name])
            for position, feature in enumerate(self.features):
                if feature.column == name:
                    matrix[:, position] = (parts[feature.part] - feature.centre) / feature.scale
        return matrix

    def is_complete(self, columns: Columns, n_rows: int) -> Bool[np.ndarray, " rows"]:
        complete = np.ones(n_rows, bool)
        for name in self.used:
            if isinstance(kind := self.columns[name], NumericColumn) and kind.n_missing:
                complete &= ~kind.expand(columns[name])[1]
        return complete

    def rearranged(
        self, order: Int[np.ndarray, " kept"], signs: Float[np.ndarray, " kept"]
    ) -> Self:
        chosen = (self.features[index] for index in order)
        turned = [f._replace(scale=f.scale * sign) for f, sign in zip(chosen, signs, strict=True)]
        return replace(self, features=turned)
