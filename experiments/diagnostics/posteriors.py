"""Figures C.4 to C.6: how posteriors narrow with training and with rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy.signal import savgol_filter

from experiments.diagnostics.canvas import REFERENCE, panels, plain_log_ticks

_EFFECT = "Effect, in SDs of the outcome"
_MOST_COLUMNS = 12


class Snapshot(NamedTuple):
    """One query's posterior at one step, for each size of context."""

    sizes: Int[np.ndarray, " sizes"]
    edges: Float[np.ndarray, "#sizes edges"]
    masses: Float[np.ndarray, "sizes bins"]
    target: Float[np.ndarray, " sizes"]

    def grid(self, index: int) -> Float[np.ndarray, " edges"]:
        return np.broadcast_to(self.edges, (len(self.sizes), self.edges.shape[-1]))[index]

    def cdf(self, index: int) -> Float[np.ndarray, " edges"]:
        return np.pad(self.masses[index].cumsum(dtype=float), (1, 0))

    def smooth_cdf(self, index: int) -> Float[np.ndarray, " edges"]:
        """The paper's window is 50 of 2,000 bins."""
        cdf = self.cdf(index)
        window = min(max(5, len(cdf) // 40 | 1), len(cdf))
        return savgol_filter(cdf, window, min(3, window - 1))

    def smooth_density(self, index: int) -> Float[np.ndarray, " edges"]:
        return np.maximum(np.gradient(self.smooth_cdf(index), self.grid(index)), 0)

    def span(self, index: int) -> tuple[float, float]:
        """Limits that show nearly all of the posterior, and the truth."""
        low, high = np.interp([0.002, 0.998], self.cdf(index), self.grid(index))
        return min(low, self.target[index] - 0.1), max(high, self.target[index] + 0.1)


def spread_out(steps: pd.Index, most: int) -> list[int]:
    """The first and last steps, and those between that are nearest to a geometric series."""
    wanted = np.geomspace(steps[0], steps[-1], most)
    return sorted({int(steps[np.abs(steps - step).argmin()]) for step in wanted})


def smoothing(snapshot: Snapshot) -> Figure:
    figure, [axes] = panels(f"One posterior, from {snapshot.sizes[-1]:,} rows (C.4)", 1, 4)
    edges = snapshot.grid(-1)
    axes[0].stairs(snapshot.masses[-1] / np.diff(edges), edges, fill=True)
    axes[1].plot(edges, snapshot.cdf(-1))
    axes[2].plot(edges, snapshot.smooth_cdf(-1))
    axes[3].plot(edges, snapshot.smooth_density(-1))
    titles = ("Histogram", "CDF", "Smoothed CDF", "Its density")
    for panel, title in zip(axes, titles, strict=True):
        panel.axvline(snapshot.target[-1], label="Truth", **REFERENCE)
        panel.set(title=title, xlabel=_EFFECT, xlim=snapshot.span(-1))
    axes[0].legend()
    return figure


def contraction(widths: pd.DataFrame) -> Figure:
    figure, [[panel]] = panels("Mean posterior SD (C.5)", 1, 1, (8.0, 3.6))
    table = widths.loc[spread_out(widths.index, _MOST_COLUMNS)].T
    image = panel.imshow(table, norm=LogNorm(), origin="lower", aspect="auto")
    for (row, column), sd in np.ndenumerate(table):
        colour = "white" if image.norm(sd) < 0.6 else "black"
        panel.text(column, row, f"{sd:.2f}", ha="center", va="center", color=colour, size="small")
    panel.set_xticks(range(table.shape[1]), table.columns)
    panel.set_yticks(range(len(table)), table.index.str.removeprefix("sd_"))
    panel.set(xlabel="Step", ylabel="Context rows")
    plain_log_ticks(figure.colorbar(image).ax.yaxis)
    return figure


def evolution(snapshots: dict[int, Snapshot]) -> Figure:
    figure, [axes] = panels("One query's posterior during training (C.6)", 1, 2, (4.6, 3.2))
    last = snapshots[max(snapshots)]
    larger = int(np.abs(last.sizes - 1024).argmin())
    smaller = max(0, min(int(np.abs(last.sizes - 64).argmin()), larger - 2))
    colours = colormaps["viridis"](np.linspace(0.85, 0, len(snapshots)))
    axes[1].sharey(axes[0])
    for panel, index in zip(axes, (smaller, larger), strict=True):
        for colour, (step, snapshot) in zip(colours, snapshots.items(), strict=True):
            density = snapshot.smooth_density(index)
            panel.plot(snapshot.grid(index), density, color=colour, label=f"Step {step:,}")
        panel.axvline(last.target[index], label="Truth", **REFERENCE)
        panel.set(title=f"{last.sizes[index]:,} rows", xlabel=_EFFECT, xlim=last.span(smaller))
    axes[0].set_ylabel("Density")
    axes[0].legend(fontsize="small")
    return figure
