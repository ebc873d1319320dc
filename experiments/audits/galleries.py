"""Figures B.10 to B.12: a row of small plots for each of a few datasets."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.audits.datasets import Dataset, Vector
from experiments.diagnostics.canvas import panels

Painter = Callable[[Axes, Dataset, str], None]
_POINTS = 400
_MOST_CATEGORIES = 50


def _column(data: Dataset, name: str, position: int = 0) -> Vector | None:
    """Columns are in random order, so the first is as good as any."""
    block = data.propensity[:, None] if name == "Propensity" else data.blocks[name]
    return block[:, position] if position < block.shape[1] else None


def _scatter(panel: Axes, first: Vector | None, second: Vector | None) -> None:
    if first is not None and second is not None:
        panel.scatter(first[:_POINTS], second[:_POINTS], s=3, alpha=0.5, linewidths=0)


def _marginal(panel: Axes, data: Dataset, name: str) -> None:
    if name == "Y(0), Y(1)":
        edges = np.histogram_bin_edges(data.outcomes, 40)
        for outcome, colour in zip(data.outcomes, ("C0", "C3"), strict=True):
            panel.stairs(np.histogram(outcome, edges)[0], edges, color=colour)
    elif (column := _column(data, name)) is not None:
        is_categorical = len(np.unique(column)) <= _MOST_CATEGORIES
        panel.stairs(*np.histogram(column, 40), linestyle="--" if is_categorical else "-")


def _within(panel: Axes, data: Dataset, name: str) -> None:
    if name == "Y(0), Y(1)":
        _scatter(panel, *data.outcomes)
    elif name == "Propensity, A":
        _scatter(panel, data.propensity, data.treatment)
    else:
        _scatter(panel, _column(data, name), _column(data, name, 1))


def _between(panel: Axes, data: Dataset, name: str) -> None:
    _scatter(panel, *(_column(data, block) for block in name.split(", ")))


def _gallery(title: str, datasets: list[Dataset], names: list[str], paint: Painter) -> Figure:
    figure, axes = panels(title, len(datasets), len(names), (1.5, 1.15))
    for row, data in zip(axes, datasets, strict=True):
        for panel, name in zip(row, names, strict=True):
            paint(panel, data, name)
            panel.set_yticks([])
            panel.tick_params(labelsize="x-small")
            if not panel.has_data():
                panel.set_axis_off()
                panel.text(0.5, 0.5, "Too few\ncolumns", ha="center", va="center", color="0.6")
    for panel, name in zip(axes[0], names, strict=True):
        panel.set_title(name, size="medium")
    return figure


def galleries(datasets: list[Dataset]) -> dict[str, Figure]:
    marginals, within = ([*"XUWZ", a, "Y(0), Y(1)"] for a in ("Propensity", "Propensity, A"))
    pairs = ["U, W", "U, Z", "W, Z", "U, Propensity"]
    return {
        "b10-marginals": _gallery("Marginals (B.10)", datasets, marginals, _marginal),
        "b11-within-blocks": _gallery("Within blocks (B.11)", datasets, within, _within),
        "b12-between-blocks": _gallery("Between blocks (B.12)", datasets, pairs, _between),
    }
