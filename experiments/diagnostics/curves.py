"""Figures C.1 to C.3: the objective and the validation scores against the step."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.diagnostics.canvas import REFERENCE, panels, plain_log_ticks
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.scores import COVERAGES

_BINS = 60


def _binned(panel: Axes, series: pd.Series, label: str, *, log: bool) -> None:
    """The median and quartiles within bins of steps."""
    steps = series.index.to_numpy()
    edges = (np.geomspace if log else np.linspace)(steps[0], steps[-1] + 1, _BINS)
    bins = np.digitize(steps, edges)
    groups, centres = series.groupby(bins), pd.Series(steps).groupby(bins).median()
    [line] = panel.plot(centres, groups.median(), ".-", markersize=2, label=label)
    band = (groups.quantile(0.25), groups.quantile(0.75))
    panel.fill_between(centres, *band, color=line.get_color(), alpha=0.2, linewidth=0)
    panel.set(xlabel="Step", xscale="log" if log else "linear")


def objective(train: pd.DataFrame, config: PretrainingConfig) -> Figure:
    figure, [[whole, late], [schedules, mean_term]] = panels("Training (C.1)", 2, 2, (4.6, 3.0))
    loss = config.loss
    penalty = loss.mean_penalty * train["squared_error"]
    start, end = loss.hold_steps, loss.hold_steps + loss.decay_steps
    is_annealed = train.index[-1] > end
    terms = {"Objective": train["loss"], "Histogram term": train["nll"], "Mean term": penalty}
    if config.network.has_read_out:
        terms["Read-out term"] = train["read_out"]
    for label, series in terms.items():
        _binned(whole, series, label, log=True)
        _binned(late, series.loc[end:] if is_annealed else series, label, log=False)
    mean_term.set_prop_cycle(color=["tab:green"])  # Its colour in the legend.
    _binned(mean_term, penalty, "Mean term", log=True)
    for panel in (whole, mean_term):
        limits = panel.get_xlim()
        panel.axvspan(start, end, color="0.92", zorder=0, label="Annealing")
        panel.set_xlim(limits)
    whole.axhline(np.log(2 * config.network.effect_range), label="Uniform density", **REFERENCE)
    figure.legend(*whole.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    whole.set_title("The objective and its terms")
    late.set_title("After annealing" if is_annealed else "Annealing is not over yet")
    mean_term.set_title("The weighted mean term")

    schedules.plot(train["sigma"])
    schedules.set(title="Schedules", xlabel="Step")
    schedules.set_ylabel("Smoothing scale", color="C0")
    rate = schedules.twinx()
    rate.plot(train["learning_rate"], color="C1")
    rate.set_ylabel("Learning rate", color="C1")
    return figure


def _curve(panel: Axes, bank: pd.DataFrame, name: str, label: str) -> None:
    """A pooled score if there is one, or else the median, with any quartiles over episodes."""
    [line] = panel.plot(bank[name if name in bank else f"{name}_median"], ".-", label=label)
    if f"{name}_lower" in bank:
        band = (bank[f"{name}_lower"], bank[f"{name}_upper"])
        panel.fill_between(bank.index, *band, color=line.get_color(), alpha=0.15, linewidth=0)
    is_long = bank.index[-1] > 30 * bank.index[0]
    panel.set(xlabel="Step", xscale="log" if is_long else "linear")


def _both_banks(
    panel: Axes, banks: dict[str, pd.DataFrame], name: str, title: str, ideal: float | None = None
) -> None:
    for label, bank in banks.items():
        _curve(panel, bank, name, label)
    if ideal is not None:
        panel.axhline(ideal, **REFERENCE)
    panel.set_title(title)


def point_estimates(mechanisms: pd.DataFrame, prior: pd.DataFrame) -> Figure:
    figure, [axes] = panels("Point estimates (C.2). Bands are quartiles over episodes.", 1, 4)
    _both_banks(axes[0], {"Mechanisms": mechanisms, "Prior": prior}, "ate_rmse", "ATE RMSE")
    axes[0].legend()
    # The prior's effects are often almost constant, so these ratios would swamp the plot.
    banks = {"Mechanisms": mechanisms}
    _both_banks(axes[1], banks, "normalised_bias", "Normalised ATE bias", 0)
    _both_banks(axes[2], banks, "npehe", "nPEHE", 1)
    _both_banks(axes[3], banks, "shape_r2", "Shape $R^2$", 0)
    return figure


def distributions(mechanisms: pd.DataFrame, prior: pd.DataFrame) -> Figure:
    figure, [[crps, ratio, coverage, width]] = panels("Posteriors (C.3)", 1, 4)
    banks = {"Mechanisms": mechanisms, "Prior": prior}
    _both_banks(crps, banks, "crps", "CRPS")
    _both_banks(ratio, banks, "sd_over_rmse", "SD / RMSE", 1)
    for level in COVERAGES:
        _curve(coverage, mechanisms, f"coverage_{level}", f"{level}%")
        coverage.axhline(level / 100, **REFERENCE)
        _curve(width, mechanisms, f"width_{level}", f"{level}%")
    ratio.set_yscale("log")
    coverage.set(title="Coverage on the mechanisms", ylim=(0, 1.02))
    width.set(title="Interval width on the mechanisms", yscale="log")
    for panel in (ratio, width):
        plain_log_ticks(panel.yaxis)
    for panel in (crps, ratio, coverage, width):
        panel.legend(fontsize="small")
    return figure
