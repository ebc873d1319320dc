"""Markdown tables of the results at one context size."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.evaluation.comparison import best_row, mean_error, paired, verdicts
from experiments.evaluation.scoring import CATE_LEVEL
from experiments.metrics import sd_over_rmse

MARKS = {"best": "**{}**", "tied": "<u>{}</u>", "worse": "{}", "untested": "{}†"}
LEGEND = (
    "The best of a column is in bold. Underlined entries are not significantly worse (one-sided "
    "paired sign-flip tests, Holm's correction, 5%), and † marks too few pairs to tell. "
    "Tests and ratios use only the episodes that a row shares with the best."
)
TWO_STAGE = "2SLS (interacted)"
COVERAGE = f"coverage_{CATE_LEVEL}"


def paper_means() -> pd.DataFrame:
    means = pd.read_csv(Path(__file__).with_name("paper_means.csv"), comment="#", index_col="row")
    return means.rename(columns=int)


def number(value: float) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:.3f}" if abs(value) < 100 else f"{value:.3g}"


def _share(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.1%}"


def _by_row(results: pd.DataFrame, describe: Callable[[pd.DataFrame], dict]) -> pd.DataFrame:
    rows = {row: describe(lines) for row, lines in results.groupby("row", observed=True)}
    return pd.DataFrame.from_dict(rows, orient="index")


def _marked(results: pd.DataFrame) -> pd.Series:
    marks, entries = verdicts(results), {}
    for row, mean in mean_error(results).items():
        entries[row] = MARKS[marks.get(row, "worse")].format(number(mean))
    unscored = results[results["seconds"].isna()]
    for (row, status), count in unscored.groupby(["row", "status"], observed=True).size().items():
        entries[row] += f" ({count} {status})"
    return pd.Series(entries)


def errors(results: pd.DataFrame, paper: pd.Series | None = None) -> pd.DataFrame:
    """The paper's tables D.7 to D.10, with a pooled column."""
    rows = results.groupby("row", observed=True).size()
    table = pd.DataFrame({"Episodes": rows}).rename(index=str)
    if results["heading"].nunique() > 1:
        for heading, lines in results.groupby("heading", observed=True):
            table[heading] = _marked(lines)
    table["Mean"] = _marked(results)
    if best := best_row(results):
        sums = paired(results, best).groupby("row", observed=True)[["error", "rival"]].sum()
        table["Ratio to best"] = (sums["error"] / sums["rival"]).map(number)
    if paper is not None:
        table["Paper's mean"] = paper.map(number)
    return table


def errors_by_size(results: pd.DataFrame) -> pd.DataFrame:
    """The paper's table D.11."""
    table = pd.DataFrame(index=mean_error(results).index.astype(str))
    for size, lines in results.groupby("size"):
        table[f"{size:,}"] = _marked(lines)
    return table


def summary(results: pd.DataFrame) -> pd.DataFrame:
    def describe(lines: pd.DataFrame) -> dict:
        medians = {
            "Error": lines["error"],
            "Shape R²": lines["shape_r2"],
            "Squared bias": lines["normalised_bias"] ** 2,
            "Shape error": 1 - lines["shape_r2"],
            "ATE error": lines["ate_error"],
            "Seconds": lines["seconds"],
            "Less tuning": lines["seconds"] - lines["tuning_seconds"],
            "CPU seconds": lines["cpu_seconds"],
        }
        return {name: number(values.dropna().median()) for name, values in medians.items()}

    return _by_row(results, describe)


def outcomes(results: pd.DataFrame) -> pd.DataFrame:
    """Rows that can refuse, or that failed."""

    def describe(lines: pd.DataFrame) -> dict:
        status = lines["status"]
        return {
            "Episodes": len(lines),
            "Failed": int((status == "failed").sum()),
            "Refused": _share((status == "refused").mean()),
            "Scored": int(lines["seconds"].count()),
            "Error, all scored": number(mean_error(lines).mean()),
            "Error, answers only": number(mean_error(lines[status == "answered"]).mean()),
        }

    notable = results["row"][(results["status"] != "answered") | (results["family"] == "ours")]
    return _by_row(results[results["row"].isin(notable)], describe)


def cate_intervals(results: pd.DataFrame) -> pd.DataFrame:
    def entry(lines: pd.DataFrame) -> str:
        # Cells differ in scale, so each has its own ratio.
        cells = lines.eval("mse = pehe ** 2").groupby("cell")[["width", "mse"]].mean()
        ratio = (cells["width"] / np.sqrt(cells["mse"])).mean()
        return f"{_share(lines[COVERAGE].mean())} ({ratio:.1f})" if len(lines) else "-"

    def describe(lines: pd.DataFrame) -> dict:
        answers = lines[lines["status"] == "answered"]
        cells = {name: entry(part) for name, part in lines.groupby("heading", observed=True)}
        return {"Pooled": entry(lines), "Answers only": entry(answers)} | cells

    return _by_row(results.dropna(subset=COVERAGE), describe)


def posteriors(results: pd.DataFrame) -> pd.DataFrame:
    def describe(lines: pd.DataFrame) -> dict:
        ratio = sd_over_rmse(lines["variance"], lines["pehe"] ** 2, lines["target_variance"])
        return {"CRPS": number(lines["crps"].mean()), "SD/RMSE": number(ratio)}

    return _by_row(results.dropna(subset="crps"), describe)


def ate_intervals(results: pd.DataFrame) -> pd.DataFrame:
    answers = results[results["status"] == "answered"].dropna(subset="ate_covered")
    pairs = paired(answers, TWO_STAGE, "ate_width").eval("ratio = ate_width / rival")

    def describe(lines: pd.DataFrame) -> dict:
        ratios = pairs.loc[pairs["row"] == lines["row"].iloc[0], "ratio"]
        cells = lines.groupby("heading", observed=True)["ate_covered"].mean()
        return {
            "Answers": len(lines),
            "Coverage": _share(lines["ate_covered"].mean()),
            "Median width": number(lines["ate_width"].median()),
            "Median ratio to 2SLS": number(ratios.median()),
            "Unbounded": _share(np.isinf(lines["ate_width"]).mean()),
        } | cells.map(_share).to_dict()

    return _by_row(answers, describe)


def ate_errors(results: pd.DataFrame) -> pd.DataFrame:
    def describe(lines: pd.DataFrame) -> dict:
        cells = lines.groupby("heading", observed=True)["ate_bias"].agg(["mean", "std"])
        return {name: f"{number(bias)} ({number(sd)})" for name, bias, sd in cells.itertuples()}

    return _by_row(results.dropna(subset="ate_bias"), describe)
