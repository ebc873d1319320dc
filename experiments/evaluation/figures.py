"""Figures in the manner of the paper's 4, 5, D.2 to D.4 and E.4."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from experiments.designs.semi_synthetic import CELLS
from experiments.diagnostics.canvas import plain_log_ticks
from experiments.evaluation.comparison import EPISODE
from experiments.evaluation.designs import information_setting
from experiments.evaluation.scoring import CURVE_LEVELS

Styles = dict[str, dict[str, Any]]
MARKERS = {"backdoor": "s", "in-context": "^", "proximal": "o", "ours": "D"}
GUIDE: dict[str, Any] = {"color": "0.5", "linestyle": ":", "linewidth": 1}
MAX_NPEHE = 2.0
"""Curves leave the panel above this, so that one unstable method does not flatten the rest."""


def styles(results: pd.DataFrame) -> Styles:
    """A colour for each row and a marker for each family. Rows with fewer episodes are dashed."""
    rows, colours = results.groupby("row", observed=True), cycle(colormaps["tab10"](range(10)))
    ours = cycle(["black", "navy", "darkred"])
    return {
        row: {
            "color": next(ours if family == "ours" else colours),
            "marker": MARKERS[family],
            "markersize": 4,
            "linewidth": 2.2 if family == "ours" else 1.3,
            "linestyle": "-" if len(rows.get_group(row)) == rows.size().max() else "--",
        }
        for row, family in rows["family"].first().items()
    }


def _panels(count: int, across: int, legend: Styles, **sharing: Any) -> tuple[Figure, list[Axes]]:
    down, width = -(-count // across), max(3.1 * across, 9.5)
    figure = Figure((width, (2.7 * down if down > 1 else 3.6) + 1.1), layout="constrained")
    axes = figure.subplots(down, across, squeeze=False, **sharing).ravel()
    for spare in axes[count:]:
        spare.remove()
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.2)
    handles = [
        Line2D([], [], label=row + (", fewer episodes" * (style["linestyle"] != "-")), **style)
        for row, style in legend.items()
    ]
    if handles:
        figure.legend(
            handles=handles, loc="outside lower center", ncols=3, frameon=False, fontsize=9
        )
    return figure, list(axes[:count])


def _size_axis(panel: Axes, sizes: pd.Series) -> None:
    ticks = sorted(set(sizes))
    panel.set(xscale="log", xlabel="Context rows")
    panel.set_xticks(ticks, [f"{size:,}" for size in ticks], fontsize=8)
    panel.set_xticks([], minor=True)


def _log_errors(panel: Axes) -> None:
    panel.set_yscale("log")
    plain_log_ticks(panel.yaxis)


def _medians(panel: Axes, results: pd.DataFrame, along: str, styles: Styles) -> None:
    for row, lines in results.groupby("row", observed=True):
        panel.plot(lines.groupby(along)["error"].median(), **styles[row])


def _npehe_axis(panel: Axes) -> None:
    """An arrowhead on the top edge stands for each point above it."""
    for line in list(panel.lines):
        sizes, errors = np.asarray(line.get_xydata()).T
        above = sizes[errors > MAX_NPEHE]
        panel.plot(above, np.full(len(above), 0.98 * MAX_NPEHE), "^", color=line.get_color())
    panel.axhline(1, **GUIDE)
    panel.set_ylim(0, MAX_NPEHE)


def learning_curves(results: pd.DataFrame, styles: Styles, metric: str) -> Figure:
    cells = results.groupby("heading", observed=True)
    across, is_normalised = min(len(cells), 3 if len(cells) == 6 else 4), metric == "nPEHE"
    figure, axes = _panels(len(cells), across, styles, sharey=is_normalised)
    for panel, (heading, lines) in zip(axes, cells, strict=True):
        _medians(panel, lines, "size", styles)
        _size_axis(panel, lines["size"])
        if is_normalised:
            _npehe_axis(panel)
        else:
            _log_errors(panel)
        panel.set_title(heading, fontsize=10)
    figure.suptitle(f"median {metric}")
    return figure


def decomposition(results: pd.DataFrame, styles: Styles) -> Figure:
    figure, (curves, split) = _panels(2, 2, styles)
    _medians(curves, results, "size", styles)
    _npehe_axis(curves)
    curves.set_ylabel("Median nPEHE")
    _size_axis(curves, results["size"])
    parts = results.assign(x=results["normalised_bias"] ** 2, y=1 - results["shape_r2"])
    for row, lines in parts.groupby("row", observed=True):
        path, style = lines.groupby("size")[["x", "y"]].median(), styles[row]
        split.plot(path["x"], path["y"], style["linestyle"], color=style["color"])
        areas = 14 * np.sqrt(path.index / results["size"].min())
        split.scatter(path["x"], path["y"], areas, color=style["color"], marker=style["marker"])
    split.set(xlim=(0, min(split.get_xlim()[1], 2)), ylim=(0, min(split.get_ylim()[1], 2)))
    x, y = np.meshgrid(
        *(np.linspace(0, end, 50) for _, end in (split.get_xlim(), split.get_ylim()))
    )
    contours = split.contour(x, y, np.sqrt(x + y), 5, colors="0.6", linestyles=":", linewidths=1)
    split.clabel(contours, fontsize=8)
    split.set(xlabel="Median squared bias", ylabel="Median shape error")
    split.set_title("Larger markers are larger contexts; contours are nPEHE", fontsize=9)
    figure.suptitle(results["heading"].iloc[0] if results["cell"].nunique() == 1 else "all cells")
    return figure


def speed(results: pd.DataFrame, styles: Styles, metric: str) -> Figure:
    """Ranks are over the episodes that every row has."""
    shared = results.groupby(EPISODE)["row"].transform("size") == results["row"].nunique()
    results = results[shared].assign(rank=results[shared].groupby(EPISODE)["error"].rank())
    families = results["cell"].map(lambda cell: CELLS[cell].family if cell in CELLS else "all")
    points = {row: style | {"linestyle": "-"} for row, style in styles.items()}
    count = max(families.nunique(), 1)
    figure, axes = _panels(count, count, points, sharex=True, sharey=True)
    for panel, (family, group) in zip(axes, results.groupby(families), strict=False):
        for row, lines in group.groupby("row", observed=True):
            low, rank, high = lines["rank"].quantile([0.25, 0.5, 0.75])
            total = lines["seconds"].median()
            untuned = (lines["seconds"] - lines["tuning_seconds"]).median()
            style: dict[str, Any] = points[row] | {"markersize": 7, "linewidth": 1}
            panel.plot([untuned, total], [rank, rank], **style, markerfacecolor="white")
            panel.errorbar(total, rank, [[rank - low], [high - rank]], **style)
        panel.set(xscale="log", xlabel="Median seconds (hollow: without tuning)")
        plain_log_ticks(panel.xaxis)
        episodes = len(group.drop_duplicates(EPISODE))
        panel.set_title(
            f"{episodes} episodes of {family} cells, {group['size'].max():,} rows", fontsize=10
        )
    axes[0].set_ylabel(f"Rank by {metric}: median and quartiles")
    return figure


def information(results: pd.DataFrame, styles: Styles) -> Figure:
    dimension, level = zip(*map(information_setting, results["cell"]), strict=True)
    groups = results.assign(d=dimension, level=level).groupby(["size", "d"])
    figure, axes = _panels(len(groups), len(set(dimension)), styles, sharex=True)
    thin = {row: style | {"markersize": 2.5} for row, style in styles.items()}
    for panel, ((size, d), lines) in zip(axes, groups, strict=True):
        _medians(panel, lines, "level", thin)
        _log_errors(panel)
        panel.set_title(f"d = {d}, {size:,} rows", fontsize=10)
    for panel in axes[-len(set(dimension)) :]:
        panel.set_xlabel("Joint proxy information")
    figure.suptitle("median PEHE")
    return figure


def calibration(results: pd.DataFrame) -> Figure:
    figure, (by_size, by_level, spread) = _panels(3, 3, {})
    sizes, shade = results.groupby("size"), colormaps["viridis"]
    coverage = sizes[[f"coverage_{level}" for level in CURVE_LEVELS]].mean()
    for level, column in zip(CURVE_LEVELS, coverage, strict=True):
        colour = colormaps["plasma"](0.9 * level)
        by_size.plot(coverage[column], color=colour, linewidth=1.2)
        by_size.axhline(level, color=colour, linestyle=":", linewidth=1, alpha=0.5)
    for share, (size, curve) in zip(
        np.linspace(0, 1, len(sizes)), coverage.iterrows(), strict=True
    ):
        by_level.plot(CURVE_LEVELS, curve, color=shade(0.95 * share), label=f"{size:,} rows")
    by_level.axline((0, 0), slope=1, **GUIDE)
    by_level.legend(frameon=False, fontsize=8)
    by_level.set(title="Calibration", xlabel="Nominal coverage")
    by_size.set(title="Coverage at each level (dotted)", ylabel="Coverage")
    by_size.grid(visible=False)
    score, label = ("sd", "posterior SD") if results["crps"].count() else ("width", "90% width")
    spread.plot(sizes[score].mean(), color="black", marker="o", markersize=4)
    quartiles = sizes[score].quantile(0.25), sizes[score].quantile(0.75)
    spread.fill_between(coverage.index, *quartiles, color="0.85")
    spread.set(title="Contraction", ylabel=f"Mean {label}, with quartiles")
    _log_errors(spread)
    for panel in (by_size, spread):
        _size_axis(panel, results["size"])
    figure.suptitle(results["row"].iloc[0])
    return figure
