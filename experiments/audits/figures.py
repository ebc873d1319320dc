"""Figures B.13 to B.17."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.audits.measures import BAND, LEVELS, MARGIN_EDGES
from experiments.audits.report import ERRORS, NOISE, PAPER, with_regressions
from experiments.diagnostics.canvas import REFERENCE, panels

_PAPERS_MEDIAN = {"color": "C3", "marker": "D", "s": 25, "zorder": 3, "label": "The paper's median"}


def _quantile_bins(values: pd.Series, count: int) -> pd.Series:
    return (count * (values.rank(method="first") - 1) // len(values)).astype(int)


def overlap(records: pd.DataFrame, floor: float) -> Figure:
    figure, [[margins, quantiles]] = panels("Overlap (B.13)", 1, 2, (4.4, 3.0))
    edges = np.maximum(MARGIN_EDGES, MARGIN_EDGES[1] / 1.25)
    margins.stairs(np.mean([*records["margins"]], axis=0), edges, fill=True)
    margins.axvline(BAND[0], **REFERENCE)
    margins.axvline(max(floor, edges[0]), **REFERENCE | {"linestyle": ":"})
    margins.set(xscale="log", xlabel="Propensity's distance from 0 or 1", ylabel="Share of rows")
    curves = np.array([*records["quantiles"]])
    for low, high in ((10, 90), (25, 75)):
        band = np.percentile(curves, [low, high], axis=0)
        label = f"{low}% to {high}%"
        quantiles.fill_between(LEVELS, *band, color="C0", alpha=low / 70, lw=0, label=label)
    quantiles.plot(LEVELS, np.median(curves, axis=0), label="Median dataset")
    for level in BAND:
        quantiles.axhline(level, **REFERENCE)
    quantiles.set(xlabel="Quantile within a dataset", ylabel="Propensity")
    quantiles.legend(fontsize="small")
    return figure


def exclusion(records: pd.DataFrame) -> Figure:
    figure, [axes] = panels("Exclusion (B.14)", 1, 2, (4.6, 3.2))
    for panel, proxy, target in zip(axes, "ZW", ("outcome", "treatment logit"), strict=True):
        dependence = records[f"dependence_{proxy}"].clip(lower=0)
        dependence = dependence.clip(upper=dependence.quantile(0.95))
        offset = 0.7 * dependence.rank(pct=True) - 0.35
        for position, role in enumerate(("check", "control")):
            gain = records[f"{role}_{proxy}"]
            points = panel.scatter(position + offset, gain, c=dependence, s=9, cmap="plasma")
        panel.axhline(0, **REFERENCE)
        panel.set_xticks([0, 1], ["Given U", "Control: without U"])
        panel.set(title=f"{proxy} on the {target}", ylabel="Gain in $R^2$")
        figure.colorbar(points, label="Gain from U")
    return figure


def confounding(records: pd.DataFrame) -> Figure:
    figure, [[panel]] = panels("Error of the ATE (B.15)", 1, 1, (8.0, 3.2))
    names = [name for name, key in ERRORS.items() if key in records and records[key].nunique() > 1]
    for position, name in enumerate(names):
        errors = np.log10(records[ERRORS[name]].dropna().clip(lower=1e-4))
        panel.violinplot(errors, [position], widths=0.8, showmedians=True, showextrema=False)
    cited = [name for name in names if name in PAPER["confounding"]]
    medians = np.log10([PAPER["confounding"][name][0] for name in cited])
    panel.scatter([*map(names.index, cited)], medians, **_PAPERS_MEDIAN)
    panel.set_xticks(range(len(names)), [name.replace("for ", "for\n") for name in names])
    panel.set_yticks(range(-4, 1), [f"{10.0**power:g}" for power in range(-4, 1)])
    panel.set_ylabel("SDs of the outcome")
    panel.legend(fontsize="small", loc="lower right")
    return figure


def confounding_grid(records: pd.DataFrame) -> Figure:
    figure, [axes] = panels("Median error by the confounders' share of inputs (B.16)", 1, 2)
    thirds = [_quantile_bins(records[f"confounders_in_{x}"], 3) for x in ("treatment", "outcome")]
    medians = records.groupby(thirds)[["error_X", "error_XU"]].median()
    for panel, column, title in zip(axes, medians, ("X", "X, U"), strict=True):
        grid = medians[column].unstack().reindex(index=range(3), columns=range(3))
        panel.imshow(grid, "Blues", vmin=0, vmax=1.6 * medians.max(axis=None), origin="lower")
        for (row, place), error in np.ndenumerate(grid):
            panel.text(place, row, f"{error:.3f}", ha="center", va="center")
        for axis, equation in ((panel.yaxis, "treatment"), (panel.xaxis, "outcome")):
            axis.set_ticks(range(3), ["Low", "Middle", "High"])
            axis.set_label_text(f"Share in the {equation}")
        panel.set_title(f"Adjusted for {title}")
    return figure


def _trend(panel: Axes, values: pd.Series, driver: pd.Series, bins: pd.Series, label: str) -> None:
    groups, centres = values.groupby(bins), driver.groupby(bins).median()
    panel.plot(centres, groups.median(), ".-", label=label)
    panel.fill_between(centres, groups.quantile(0.25), groups.quantile(0.75), alpha=0.15)


def relevance(records: pd.DataFrame) -> Figure:
    figure, [[boxes, by_slack, by_noise]] = panels("Relevance of the proxies (B.17)", 1, 3)
    kinds = [(proxy, over) for over in ("mean", "weakest") for proxy in "WZ"]
    gains = [records[f"{over}_{proxy}"] for proxy, over in kinds]
    boxes.boxplot(gains, whis=(10, 90), showfliers=False, tick_labels=[*map("\n".join, kinds)])
    medians = [PAPER["relevance"][", ".join(kind)][0] for kind in kinds]
    boxes.scatter(range(1, 5), medians, **_PAPERS_MEDIAN)
    boxes.axhline(0.1, **REFERENCE)
    boxes.set_ylabel("Gain in $R^2$ for U")
    figure.legend(*boxes.get_legend_handles_labels(), loc="outside upper left")
    for proxy in "WZ":
        gain, noise = records[f"mean_{proxy}"], records[NOISE[proxy]]
        slack = (records[f"width_{proxy}"] - records["width_U"]).clip(upper=7)
        _trend(by_slack, gain, slack, slack, proxy)
        _trend(by_noise, gain, noise, _quantile_bins(noise, 6), proxy)
    by_slack.set_xlabel("Proxies less confounders (7 or more pooled)")
    by_noise.set_xlabel("Share of noise in the proxy's inputs")
    by_noise.legend()
    return figure


def audit_figures(records: pd.DataFrame, floor: float) -> dict[str, Figure]:
    figures = {"b13-overlap": overlap(records, floor), "b15-confounding": confounding(records)}
    if len(regressed := with_regressions(records)):
        figures["b14-exclusion"] = exclusion(regressed)
        figures["b16-confounding-grid"] = confounding_grid(regressed)
        figures["b17-relevance"] = relevance(regressed)
    return figures
