"""Which of the paper's figures a set of results allows, and which rows they show."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from matplotlib.figure import Figure

from experiments.diagnostics.canvas import save_figures
from experiments.evaluation import figures
from experiments.evaluation.comparison import best_row, paired
from experiments.evaluation.config import EvaluationConfig, matching

PER_FAMILY = 4
HARD_CELL = "nonlinear-high-low"


def _leading_rows(results: pd.DataFrame) -> list[str]:
    """The best reading of each fit, and the best few of those in each family."""
    pairs = paired(results, best_row(results) or "").eval("ratio = error / rival")
    ratios = pairs.groupby(["family", "method", "row"], observed=True)["ratio"].median()
    ranked = ratios.sort_values().reset_index().drop_duplicates("method")
    return list(ranked.groupby("family").head(PER_FAMILY)["row"])


def _figures(
    results: pd.DataFrame, config: EvaluationConfig, metric: str
) -> Iterator[tuple[str, Figure]]:
    names = {row: (row,) for row in results["row"].unique()}
    rows = matching(config.plotted, names, "row") if config.plotted else _leading_rows(results)
    shown = results[results["row"].isin(rows)]
    styles = figures.styles(shown)
    if config.design == "proxy_information":
        yield "information", figures.information(shown, styles)
    elif shown["size"].nunique() > 1:
        yield "learning_curves", figures.learning_curves(shown, styles, metric)
    focus = shown[shown["cell"] == HARD_CELL] if HARD_CELL in set(shown["cell"]) else shown
    if metric == "nPEHE" and focus["size"].nunique() > 1:
        yield "decomposition", figures.decomposition(focus, styles)
    # The paper's size, or else the nearest to it.
    size = min(shown["size"].unique(), key=lambda size: abs(size - 2048))
    if len(styles) > 1:
        yield "speed", figures.speed(shown[shown["size"] == size], styles, metric)
    if config.curves:
        for row, lines in results.dropna(subset="width").groupby("row", observed=True):
            yield f"calibration-{quote(row, safe='')}", figures.calibration(lines)


def write_plots(
    results: pd.DataFrame, config: EvaluationConfig, title: str, metric: str, folder: Path
) -> None:
    if (scored := results.dropna(subset="error")).empty:
        return
    drawn = dict(_figures(scored, config, metric))
    for figure in drawn.values():
        figure.suptitle(": ".join(filter(None, [title, figure.get_suptitle()])))
    save_figures(drawn, folder)
