"""Tables B.5 to B.7 and the figures of B.3.1, with the paper's own in brackets."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from experiments.audits.measures import ADJUSTMENTS, BAND
from experiments.diagnostics.tables import markdown

Table = dict[str, dict[str, float]]
PAPER = tomllib.loads(Path(__file__).with_name("paper.toml").read_text())
NOISE = {"W": "noise_in_outcome_proxies", "Z": "noise_in_treatment_proxies"}
ERRORS = {"Randomised trial": "error_randomised", "Naive": "error_naive"} | {
    f"Adjusted for {', '.join(given)}": f"error_{given}" for given in ADJUSTMENTS
}


def _rank_correlation(first: pd.Series, second: pd.Series) -> float:
    return first.corr(second, "spearman") if min(first.nunique(), second.nunique()) > 1 else np.nan


def _upper_tail(values: pd.Series, threshold: float) -> dict[str, float]:
    return {
        "Median": values.median(),
        "90th percentile": values.quantile(0.9),
        f"Share above {threshold}": (values.dropna() > threshold).mean(),
    }


def overlap(records: pd.DataFrame) -> Table:
    values = {
        f"Rows inside {list(BAND)}": records["inside"].mean(),
        "Rows outside it, in the median dataset": 1 - records["inside"].median(),
        "Datasets with a row on the clamp": records["is_clamped"].mean(),
    }
    return {name: {"Share": value} for name, value in values.items()}


def exclusion(records: pd.DataFrame) -> Table:
    table = {}
    for proxy, target in (("Z", "outcome"), ("W", "logit")):
        dependence = records[f"dependence_{proxy}"]
        third = records[dependence >= dependence.quantile(2 / 3)]
        for role, given in (("check", "given U"), ("control", "without U")):
            for rows, suffix in ((records, ""), (third, ", most confounded third")):
                name = f"{proxy} on the {target}, {given}{suffix}"
                table[name] = _upper_tail(rows[f"{role}_{proxy}"], 0.02)
    return table


def confounding(records: pd.DataFrame) -> Table:
    return {name: _upper_tail(records[key], 0.1) for name, key in ERRORS.items() if key in records}


def relevance(records: pd.DataFrame) -> Table:
    table = {}
    for proxy in "WZ":
        width, hidden = records[f"width_{proxy}"], records["width_U"]
        drivers = {"width": width, "confounders": hidden, "slack": width - hidden}
        drivers["noise"] = records[NOISE[proxy]]
        for over in ("mean", "weakest"):
            gain = records[f"{over}_{proxy}"]
            table[f"{proxy}, {over}"] = {
                "Median": gain.median(),
                "Share below 0.1": (gain < 0.1).mean(),
            } | {f"rho, {name}": _rank_correlation(gain, x) for name, x in drivers.items()}
    return table


def with_regressions(records: pd.DataFrame) -> pd.DataFrame:
    return records.dropna(subset="mean_W") if "mean_W" in records else records[:0]


def _beside_the_paper(table: Table, published: dict[str, list[float]]) -> str:
    rows = {}
    for label, values in table.items():
        notes = [f" ({x:.3f})" for x in published.get(label, [])] or [""] * len(values)
        pairs = zip(values.items(), notes, strict=True)
        rows[label] = {name: f"{value:.3f}{note}" for (name, value), note in pairs}
    return markdown("", rows)


def _median_interval(values: pd.Series) -> str:
    """From order statistics, so it assumes nothing about their law."""
    ordered = np.sort(values.dropna())
    if len(ordered) < 6:
        return "too few datasets"
    outside = int(stats.binom.ppf(0.025, len(ordered), 0.5)) - 1
    return f"{ordered[outside]:.3f} to {ordered[-1 - outside]:.3f}"


def report(records: pd.DataFrame, drawn: int, rows: int) -> str:
    regressed = with_regressions(records)
    parts = [
        f"{len(records):,} of {drawn:,} datasets were valid. Each has {rows:,} rows, and "
        f"{len(regressed):,} had the regressions. The paper's figures are in brackets.",
        "## Overlap (B.3.1)",
        _beside_the_paper(overlap(records), PAPER["overlap"]),
        "## Error of the ATE, in SDs of the outcome (table B.6)",
        _beside_the_paper(confounding(records), PAPER["confounding"]),
        f"95% interval for the naive median: {_median_interval(records['error_naive'])}.",
    ]
    if 0 < len(regressed) < len(records):
        parts.append(
            f"The adjusted rows cover only the {len(regressed):,} datasets with regressions. "
            f"On those, the naive median is {regressed['error_naive'].median():.3f}."
        )
    if len(regressed):
        both = regressed[["mean_W", "mean_Z"]].mean(axis=1)
        parts += [
            "## Exclusion: gain in R² from the excluded proxy (table B.5)",
            _beside_the_paper(exclusion(regressed), PAPER["exclusion"]),
            "## Relevance: gain in R² for the confounders (table B.7)",
            _beside_the_paper(relevance(regressed), PAPER["relevance"]),
            f"95% interval for the median of the two means' average: {_median_interval(both)}.",
        ]
    return "\n\n".join(parts) + "\n"
