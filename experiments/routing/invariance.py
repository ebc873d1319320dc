"""How far an answer moves when the same data are presented differently."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from experiments.designs.worlds import Question
from proximal_jax import SpilloverQuery, analyze

_REFUSED = 1e9
"""In place of an answer, so that a change of status shows as a vast shift."""


def _presentations(question: Question) -> Iterator[tuple[str, Question, float]]:
    """Each with the factor by which it should multiply the effect."""
    (table, query, _), rng = question, np.random.default_rng(0)
    names = query.covariates

    def with_table(changed: pd.DataFrame) -> Question:
        return question._replace(table=changed)

    yield "Row order", with_table(table.sample(frac=1, random_state=rng)), 1
    yield "Column order", question._replace(query=replace(query, covariates=names[::-1])), 1
    rescaled = {name: table[name] * rng.choice([-40, 0.03]) + 7 for name in names}
    yield "Covariates' units", with_table(table.assign(**rescaled)), 1
    yield "Outcome's units and sign", with_table(table.assign(y=100 - 3 * table.y)), -3
    yield "Treatment's labels", with_table(table.assign(a=~table.a)), -1
    if isinstance(query, SpilloverQuery):
        labels = rng.permutation(len(table))
        renamed = table.assign(unit=labels[table.unit], cluster=labels[table.cluster])
        linked = replace(query, edges=labels[query.edges])
        yield "Units' and clusters' labels", question._replace(table=renamed, query=linked), 1
    noisy = table.assign(noise=rng.normal(size=len(table)))
    wider = replace(query, covariates=[*names, "noise"])
    yield "An irrelevant covariate (other data)", question._replace(table=noisy, query=wider), 1


def _points(question: Question, factor: float = 1) -> np.ndarray:
    found = analyze(*question).effect
    if not found:
        return np.full(3, _REFUSED)
    return np.sort(np.array([found.lower, found.estimate, found.upper]) / factor)


def tied(question: Question) -> Question:
    """So coarse that many rows are equal."""
    table, query, declared = question
    names = query.covariates[:3]
    coarse = table.assign(
        y=table.y.round(), **{name: 1.0 * (table[name] > table[name].median()) for name in names}
    )
    return Question(coarse, replace(query, covariates=names), declared)


def shifts(questions: Iterable[Question]) -> pd.DataFrame:
    """Of the estimate or a bound, whichever moves most, in standard deviations of the outcome."""
    rows = []
    for question in questions:
        before, unit = _points(question), question.table.y.std()
        moves = {name: _points(q, factor) - before for name, q, factor in _presentations(question)}
        rows.append({name: np.abs(move).max() / unit for name, move in moves.items()})
    return pd.DataFrame(rows).agg(["median", "max"]).T
