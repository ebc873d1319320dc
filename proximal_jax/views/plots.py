"""Pictures of a result. Each is a matplotlib `Figure` of its own, and pyplot is never involved."""

from collections.abc import Hashable, Mapping, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.ndimage import gaussian_filter1d

from proximal_jax.analysis.result import AverageEffect, Result
from proximal_jax.views.description import EFFECTS, column, expert_name, printable
from proximal_jax.views.profiles import profiles

if TYPE_CHECKING:
    from proximal_jax.network.posterior import Posterior

__all__ = ["effect_curve", "forest", "overlap", "posterior_density", "proxy_strength"]

BLUE, ORANGE, GREY, INK = "#1f6fb2", "#d9822b", "#8a939e", "#1d2530"
_WIDTH, _HEIGHT, _LINE = 5.0, 3.0, 0.26
_LONGEST_LABEL = 48
_SMOOTHING = 0.2
"""In posterior standard deviations, which widens the drawn curve by 2%."""


class _Picture(Figure):
    def _repr_png_(self) -> bytes:
        """Without pyplot, a notebook would not know how to show a figure."""
        self.savefig(content := BytesIO(), format="png", dpi=110)
        return content.getvalue()


class Line(NamedTuple):
    """One line of a forest plot."""

    label: str
    effect: AverageEffect
    colour: str = BLUE


def _text(value: Any) -> str:
    """Matplotlib would read what lies between two dollar signs as mathematics."""
    text = printable(str(value))
    short = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
    return short.replace("$", r"\$")


def _canvas(title: str, width: float = _WIDTH, height: float = _HEIGHT) -> tuple[Figure, Axes]:
    figure = _Picture((width, height), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title, loc="left", fontsize=10.5, fontweight="bold", color=INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelsize=9)
    return figure, axes


def _legend(figure: Figure) -> None:
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)


def _name_lines(axes: Axes, labels: Sequence[Any]) -> None:
    axes.set_yticks(range(len(labels)), [*map(_text, labels)])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _diagnostic(result: Result, name: str, what: str) -> Any:
    if not result.diagnostics.get(name):
        raise ValueError(f"This result has no measure of {what} to draw.")
    return result.diagnostics[name]


def draw_profile(profile: pd.DataFrame, result: Result, level: float) -> Figure:
    """`profile` is one of `profiles`."""
    title, points = f"Effect by {_text(profile.index.name)}", profile.index
    unit = f"Effect on {_text(column(vars(result), 'outcome'))}"
    label = f"Estimate, with {level:.0%} credible interval"
    if points.dtype == object:
        figure, axes = _canvas(title, height=max(_HEIGHT, 1.3 + _LINE * len(points)))
        reach = (profile[["lower", "upper"]].T - profile.effect).abs().to_numpy()
        axes.errorbar(profile.effect, range(len(points)), None, reach, "o", c=BLUE, label=label)
        _name_lines(axes, ["(missing)" if pd.isna(point) else point for point in points])
        axes.set_xlabel(unit)
        rule = axes.axvline
    else:
        figure, axes = _canvas(title)
        axes.plot(points, profile.effect, color=BLUE, linewidth=2, label=label)
        axes.fill_between(points, profile.lower, profile.upper, color=BLUE, alpha=0.16, lw=0)
        axes.set(xlabel=_text(points.name), ylabel=unit)
        axes.margins(x=0)
        if isinstance(points, pd.DatetimeIndex):
            axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
        rule = axes.axhline  # type: ignore[assignment]
    rule(0, color=GREY, linewidth=0.8, zorder=0)
    if result.ate:
        rule(result.ate.estimate, color=ORANGE, ls="--", lw=1.2, zorder=1, label="Average")
    _legend(figure)
    return figure


def effect_curve(model: Any, table: Any, modifier: Hashable, *, level: float = 0.9) -> Figure:
    """The conditional effect along one modifier, with its pointwise credible band.

    Args:
        model: A fitted `ProximalCATE` or `ProximalFM`.
        table: Rows, as for `predict`. They give the modifier's range, and the medians or commonest
            levels at which the other modifiers are held.
        modifier: Its name or, for a model fitted on arrays, its position among the covariates.
        level: Of the band.
    """
    reader = model.read_queries_
    if not reader.is_named and modifier in range(len(reader.covariates)):
        modifier = reader.covariates[modifier]
    return draw_profile(profiles(model, table, [modifier], level)[modifier], model.result_, level)


def posterior_density(posterior: "Posterior", row: int = 0, *, level: float = 0.9) -> Figure:
    """One row of `ProximalFM.posterior`. The mean and the interval are the unsmoothed ones."""
    figure, axes = _canvas("Posterior of the conditional effect")
    start, lower, upper, end = posterior.quantile(
        [0.0005, (1 - level) / 2, (1 + level) / 2, 0.9995]
    )[row]
    spread = posterior.sd[row]
    edges, step = np.linspace(start - spread, end + spread, 601, retstep=True)
    points, exact = edges[1:] - step / 2, np.diff(posterior.cdf(edges)[row]) / step
    density = gaussian_filter1d(exact, _SMOOTHING * spread / step, mode="constant")
    axes.plot(points, density, color=BLUE, linewidth=2)
    axes.fill_between(
        points,
        density,
        where=((lower <= points) & (points <= upper)).tolist(),
        color=BLUE,
        alpha=0.16,
        linewidth=0,
        label=f"{level:.0%} credible interval",
    )
    axes.axvline(posterior.mean[row], color=ORANGE, ls="--", lw=1.2, label="Mean")
    axes.set(xlabel="Effect", ylabel="Density, smoothed for display", ylim=(0, None))
    _legend(figure)
    return figure


def draw_intervals(title: str, groups: Mapping[str, Sequence[Line]], unit: str) -> Figure:
    """Lines under headings. An unbounded interval is dotted, and runs off both edges."""
    entries: list[str | Line] = []
    for name, lines in groups.items():
        entries += [name, *lines] if name and lines else lines
    figure, axes = _canvas(title, 1.6 * _WIDTH, 0.95 + _LINE * len(entries))
    _name_lines(axes, [x if isinstance(x, str) else x.label for x in entries])
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    for height, (entry, label) in enumerate(zip(entries, axes.get_yticklabels(), strict=True)):
        if isinstance(entry, str):
            label.set_fontweight("bold")
            continue
        effect = entry.effect
        axes.plot(effect.estimate, height, "o", color=entry.colour, markersize=5.5)
        if effect.lower is None or effect.upper is None:
            continue
        if np.isfinite([effect.lower, effect.upper]).all():
            axes.plot([effect.lower, effect.upper], [height] * 2, color=entry.colour)
        else:
            axes.axhline(height, color=entry.colour, linestyle=":", linewidth=1.2)
    axes.set_xlabel(_text(unit))
    return figure


def forest(result: Result) -> Figure:
    """The answer, beside each expert's own estimate and each sensitivity run."""
    if (answer := result.effect) is None:
        raise ValueError("This result has no estimate to draw.")
    experts = []
    for name, opinion in result.experts.items():
        centre, error = opinion.estimate, opinion.standard_error
        bounds = (None, None) if error is None else (centre - 2 * error, centre + 2 * error)
        label = f"{expert_name(name)} ({opinion.weight:.0%})"
        experts.append(Line(label, AverageEffect(centre, *bounds)))
    has_errors = any(line.effect.lower is not None for line in experts)
    groups = {
        "": [Line("The answer" + ", with 95% interval" * bool(answer.kind), answer, ORANGE)],
        "Experts (weight)" + ", ± 2 standard errors" * has_errors: experts,
        "Sensitivity, with 95% intervals": [Line(*x, GREY) for x in result.sensitivity.items()],
    }
    title = next(name for key, name in EFFECTS.items() if getattr(result, key))
    unit = f"Difference in {column(vars(result), 'outcome')}"
    figure = draw_intervals(title, groups, unit)
    figure.axes[0].axvline(answer.estimate, color=ORANGE, ls="--", lw=1, zorder=0)
    return figure


def overlap(result: Result) -> Figure:
    """How each arm's rows spread over the chance of treatment that their covariates give."""
    counts = _diagnostic(result, "overlap_counts", "overlap")
    names, chance = ("Untreated", "Treated"), "treatment"
    if result.query == "spillover":
        names, chance = ("Near the first exposure", "Near the second"), "the second exposure"
    figure, axes = _canvas("Overlap")
    width = 1 / len(counts["treated"])
    for arm, name, colour, shift in zip(
        ("control", "treated"), names, (GREY, BLUE), (0.28, 0.72), strict=True
    ):
        centres = width * (np.arange(len(counts[arm])) + shift)
        axes.bar(centres, counts[arm], 0.42 * width, color=colour, label=name)
    axes.set(xlabel=f"Chance of {chance}, given the covariates", ylabel="Rows", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure)
    return figure


def proxy_strength(result: Result) -> Figure:
    """Each proxy's correlation with the other set, given the treatment and the covariates."""
    roles = _diagnostic(result, "proxy_correlations", "proxy strength")
    names = [name for correlations in roles.values() for name in correlations]
    figure, axes = _canvas("Proxy strength", height=max(_HEIGHT, 1.3 + _LINE * len(names)))
    for (role, correlations), colour in zip(roles.items(), (BLUE, ORANGE), strict=True):
        heights, label = [*map(names.index, correlations)], role.replace("_", " ").capitalize()
        bars = axes.barh(heights, [*correlations.values()], 0.6, color=colour, label=label)
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=9)
    _name_lines(axes, names)
    axes.set(xlabel="Correlation with the other set", xlim=(0, 1))
    _legend(figure)
    return figure
