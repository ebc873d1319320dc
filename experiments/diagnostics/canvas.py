"""Figures that need no display and touch none of Matplotlib's global state."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from proximal_jax.files import write_atomically

REFERENCE: dict[str, Any] = {"color": "0.35", "linestyle": "--", "linewidth": 1}


def panels(
    title: str, rows: int, columns: int, size: tuple[float, float] = (3.6, 3.0)
) -> tuple[Figure, np.ndarray]:
    figure = Figure((size[0] * columns, size[1] * rows + 0.3), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots(rows, columns, squeeze=False)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain_log_ticks(axis: Axis) -> None:
    """Several labels in plain numbers, however narrow or wide a drawn logarithmic axis is."""
    low, high = axis.get_view_interval()
    steps = (1, 1.5, 2, 3, 5, 7) if high < 12 * low else (1, 2, 5) if high < 300 * low else (1,)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def save_figures(figures: Mapping[str, Figure], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.png" for name in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        figure.savefig(image := io.BytesIO(), format="png", dpi=90)
        write_atomically(path, image.getvalue())
    return paths
