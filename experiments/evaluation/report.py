"""From a results folder to `tables.md`, `scores.csv` and the plots."""

from collections.abc import Iterator

import pandas as pd

from experiments.designs.semi_synthetic import CELLS
from experiments.designs.sources import PAPER_SOURCES
from experiments.diagnostics.tables import markdown
from experiments.evaluation import plots, tables
from experiments.evaluation.config import EvaluationConfig
from experiments.evaluation.designs import Design
from experiments.evaluation.store import Store
from proximal_jax.files import write_atomically

METRICS = {"npehe": "nPEHE", "pehe": "PEHE", "ate_error": "absolute ATE error"}
SCORES = [
    *("pehe", "npehe", "normalised_bias", "shape_r2", "ate_bias", "ate_covered", "ate_width"),
    *("seconds", "cpu_seconds", "tuning_seconds", "crps", "width", tables.COVERAGE),
]


def _in_order(values: pd.Series, first: list[str]) -> pd.Categorical:
    order = dict.fromkeys([*first, *values.unique()])
    return pd.Categorical(values, list(order)).remove_unused_categories()


def tidy(stored: pd.DataFrame, config: EvaluationConfig, design: Design) -> pd.DataFrame:
    """Adds the `error` to rank by, each cell's `heading`, and the `unit` that tests pair on."""
    results = stored.assign(**{name: float("nan") for name in SCORES if name not in stored})
    rows = [row for name, method in config.methods.items() for row in method.rows(name)]
    results["row"] = _in_order(results["row"], rows)
    headings = results["cell"].map(lambda cell: design.columns.get(cell, cell))
    results["heading"] = _in_order(headings, list(design.columns.values()))
    results["ate_error"] = results["ate_bias"].abs()
    results["error"] = results[design.metric]
    unit = results["source" if any(design.sources) else "seed"].astype(str)
    results["unit"] = unit if design.cells_are_paired else results["cell"] + unit
    return results


def _sections(results: pd.DataFrame, metric: str) -> Iterator[tuple[str, pd.DataFrame]]:
    if results["cell"].nunique() == 1 and results["size"].nunique() > 1:
        yield f"## Mean {metric} by context size", tables.errors_by_size(results)
    for size, lines in results.groupby("size"):
        paper = tables.paper_means().get(size) if set(lines["cell"]) == set(CELLS) else None
        yield f"## {size:,} rows\n\n### Mean {metric}", tables.errors(lines, paper)
        yield f"### Medians over episodes\n\nThe error is the {metric}.", tables.summary(lines)
        yield "### Refusals and failures", tables.outcomes(lines)
        yield "### 90% CATE intervals: coverage (mean width / RMSE)", tables.cate_intervals(lines)
        yield "### Posteriors", tables.posteriors(lines)
        yield "### 95% ATE intervals, among answers", tables.ate_intervals(lines)
        yield "### ATE: bias (SD)", tables.ate_errors(lines)


def _markdown(table: pd.DataFrame) -> str:
    return markdown("Method", table.fillna("-").astype(str).to_dict("index"))


def _omissions(store: Store, stored: pd.DataFrame) -> list[str]:
    ran = set(stored.get("row", ()))
    reasons = {row: why for name in store.names for row, why in store.not_run(name).items()}
    notes = [f"- {row} was not run: {why}" for row, why in reasons.items() if row not in ran]
    if "reason" in stored:
        for row, failures in stored[stored["status"] == "failed"].groupby("row")["reason"]:
            notes.append(f"- {row} failed on {len(failures)} episodes, as in: {failures.iloc[0]}")
    return ["## Not run, or failed", "\n".join(notes)] if notes else []


def _provenance(config: EvaluationConfig, design: Design) -> str:
    note = f"Sources: {', '.join(design.sources)}, from {'files' if config.sources else 'OpenML'}."
    if stand_ins := [name for name in design.sources if name not in PAPER_SOURCES]:
        note += f" Stand-ins, which the paper does not use: {', '.join(stand_ins)}."
    return f"{note} The paper's means come from its own tables and its full-size network."


def write_report(store: Store, config: EvaluationConfig, design: Design) -> str:
    """Covers everything in the folder, whichever command put it there. Returns the tables."""
    stored = store.load()
    parts = [f"# {design.title}: {config.seeds} seeds", tables.LEGEND]
    if config.design == "semi_synthetic":
        parts.append(_provenance(config, design))
    parts += _omissions(store, stored)
    if not stored.empty:
        results, metric = tidy(stored, config, design), METRICS[design.metric]
        for heading, table in _sections(results, metric):
            parts += [] if table.empty else [heading, _markdown(table)]
        write_atomically(store.folder / "scores.csv", stored.to_csv(index=False).encode())
    text = "\n\n".join(parts) + "\n"
    write_atomically(store.folder / "tables.md", text.encode())
    if not stored.empty:
        plots.write_plots(results, config, design.title, metric, store.folder / "plots")
    return text
