"""Which rows are best, and which cannot be told from the best, on the episodes they share."""

import pandas as pd

from experiments.evaluation.designs import Episode
from experiments.significance import holm, sign_flip_test

ALPHA = 0.05
EPISODE = list(Episode._fields)


def mean_error(results: pd.DataFrame) -> pd.Series:
    """Each row's mean over replicates, then over sources, and then over cells."""
    by_source = results.groupby(["row", "cell", "source"], observed=True)["error"].mean()
    by_cell = by_source.groupby(["row", "cell"], observed=True).mean()
    return by_cell.groupby("row", observed=True).mean()


def best_row(results: pd.DataFrame) -> str | None:
    """The lowest mean among the rows scored most often: no row wins by missing hard episodes."""
    counts = results.groupby("row", observed=True)["error"].count()
    return mean_error(results)[counts == counts.max()].idxmin() if counts.any() else None


def paired(results: pd.DataFrame, rival: str, score: str = "error") -> pd.DataFrame:
    """The lines that have a score, as does `rival` on the same episode, in a column `rival`."""
    scored = results.dropna(subset=score)
    theirs = scored.loc[scored["row"] == rival, [*EPISODE, score]]
    return scored.merge(theirs.rename(columns={score: "rival"}), on=EPISODE)


def verdicts(results: pd.DataFrame) -> dict[str, str]:
    """Each row as best, tied, worse, or untested where no outcome could have been significant."""
    if (best := best_row(results)) is None:
        return {}
    pairs = paired(results, best).query("row != @best").eval("gap = error - rival")
    gaps = pairs.groupby(["row", "unit"], observed=True)["gap"].mean()
    by_row = dict(list(gaps.groupby("row", observed=True)))
    tested = {row: gap for row, gap in by_row.items() if 0.5 ** len(gap) * len(by_row) <= ALPHA}
    adjusted = holm([sign_flip_test(gap) for gap in tested.values()])
    outcomes = {
        row: "worse" if p <= ALPHA else "tied" for row, p in zip(tested, adjusted, strict=True)
    }
    return dict.fromkeys(by_row, "untested") | outcomes | {best: "best"}
