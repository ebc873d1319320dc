"""A table with an outcome and covariates, and no treatment."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proximal_jax.contract.queries import RegimeQuery
from proximal_jax.study import canonical, frames, limits, values
from proximal_jax.study.coding import Coding, Matrix, TextColumn
from proximal_jax.study.sampling import Vector
from proximal_jax.study.study import coding_notes, gather, names_among


@dataclass(frozen=True)
class RegimeStudy:
    """Every array is standardised, and in the canonical order and direction."""

    covariates: Matrix
    outcome: Vector
    candidates: list[int]
    coding: Coding
    names: dict[str, list[str]]
    notes: tuple[str, ...]

    def name(self, position: int) -> str:
        return str(self.coding.features[position].column)

    def is_level(self, position: int) -> bool:
        return isinstance(self.coding.columns[self.coding.features[position].column], TextColumn)

    def boundary(self, position: int, threshold: float) -> float | str:
        """A threshold in the column's own units, or the level of text that it sets apart."""
        name, part, centre, scale = self.coding.features[position]
        kind = self.coding.columns[name]
        return (
            kind.levels[part]
            if isinstance(kind, TextColumn)
            else kind.shown(float(centre + scale * threshold))
        )


def build_regime_study(table: Any, query: RegimeQuery) -> RegimeStudy:
    roles, n_rows = gather(table, {"outcome": query.outcome, "covariates": query.covariates})
    [(name, column)], covariates = roles["outcome"].items(), roles["covariates"]
    if not covariates:
        raise ValueError("A regime query needs at least one covariate.")
    values.require_complete(column, "outcome")
    outcome = {name: frames.series(values.numbers(column), name)}
    of_outcome, coding = Coding.fit(outcome), Coding.fit(covariates)
    if not of_outcome.features:
        raise ValueError(f"The outcome {name!r} has only one value, so nothing can be compared.")
    limits.check_size(n_rows, len(coding.features))
    x, y = coding.apply(covariates, n_rows), of_outcome.apply(outcome, n_rows)[:, 0]
    distinct = np.unique(canonical.first_copies(x)) if x.size else np.zeros(0, int)
    lean = canonical.row_weights(np.column_stack([y, x[:, distinct]]))
    order, signs = canonical.arrangement(x, lean)
    coding, x, y = (
        coding.rearranged(order, signs),
        x[:, order] * signs,
        y * np.copysign(1, lean @ y),
    )
    rows = canonical.row_order(np.zeros(n_rows, bool), np.column_stack([y, x]))
    wanted = names_among(query.candidates, [*covariates], table is not None, "candidate")
    candidates = [
        position
        for position, feature in enumerate(coding.features)
        if feature.column in wanted
        and (not feature.part or isinstance(coding.columns[feature.column], TextColumn))
    ]
    names = {role: [*map(str, columns)] for role, columns in roles.items()}
    return RegimeStudy(
        x[rows], y[rows], candidates, coding, names, (*coding_notes(covariates, coding),)
    )
