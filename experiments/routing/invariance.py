"""How far an answer moves when the same data are presented differently."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from experiments.designs.worlds import Question
from experiments.routing.trials import Cases
from proximal_jax import SpilloverQuery, analyze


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
    points = [found.lower, found.estimate, found.upper] if found else [np.nan] * 3
    return np.sort(np.array(points) / factor)


def shifts(cases: Cases) -> pd.DataFrame:
    """Of the estimate or a bound, whichever moves most, in standard deviations of the outcome."""
    rows = []
    for question, _ in cases:
        before, unit = _points(question), question.table.y.std()
        moves = {name: _points(q, factor) - before for name, q, factor in _presentations(question)}
        rows.append({name: np.abs(move).max() / unit for name, move in moves.items()})
    return pd.DataFrame(rows).agg(["mean", "max"]).T
