"""Write the stored results of the evaluations into the package, for the app's atlas."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import tyro

from experiments import command
from experiments.evaluation.comparison import mean_error
from proximal_jax.data import ATLAS
from proximal_jax.files import write_atomically

_BENCHMARKS = {
    "d2": "Proximal: semi-synthetic tables (D.2)",
    "d2_long": "Proximal: the hardest cell of D.2, on long tables",
    "held_out": "Proximal: held-out mechanisms",
    "d4": "Proximal: proxy information (D.4)",
    "published": "Proximal: published simulations",
}
_ROUNDS = {
    "confirmatory-methods": "Static and spillover: six cells of 64 to 128 units",
    "unfamiliar-cells": "Static and spillover: broader and held-out families",
    "appliances-methods": "Static: appliances",
    "regimes-structure": "Regimes: 64 to 128 units",
}
_COLUMNS = ["benchmark", "setting", "method", "metric", "value"]
Record = tuple[str, str, str, str, float]
_UNPOOLED = ("d4", "published")
"""Their cells differ in scale, and their true effects need not vary."""


def _metrics(design: str, lines: pd.DataFrame) -> dict[str, pd.Series]:
    """Each by method, as docs/benchmarks.md defines it."""
    rows = lines.groupby("row")
    if design == "published":
        errors = {"ATE bias": rows["ate_bias"].mean(), "ATE SD": rows["ate_bias"].std()}
    else:
        name, shared = "PEHE" if design == "d4" else "nPEHE", lines
        if design == "held_out":  # Slow methods ran on the first seeds only.
            shared = lines[lines["seed"] <= rows["seed"].max().min()]
        errors = {f"Mean {name}": mean_error(shared.assign(error=shared[name.lower()]))}
    answers = lines[lines["status"] == "answered"].groupby("row")
    return errors | {
        "Coverage of 90% CATE intervals": rows["coverage_0.9"].mean(),
        "Coverage of 95% ATE intervals, among answers": answers["ate_covered"].mean(),
        "Share refused": (lines["status"] == "refused").groupby(lines["row"]).mean(),
        "Episodes run": rows.size(),
    }


def _settings(design: str, scores: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    if design not in _UNPOOLED:
        yield from ((f"{size:,} rows", lines) for size, lines in scores.groupby("size"))
    if scores["cell"].nunique() > 1:
        for (size, cell), lines in scores.groupby(["size", "cell"]):
            yield f"{size:,} rows, {cell}", lines


def _proximal_records(results: Path) -> Iterator[Record]:
    for design, benchmark in _BENCHMARKS.items():
        scores = pd.read_csv(results / design / "scores.csv", dtype={"source": str}).fillna(
            {"source": ""}
        )
        for setting, lines in _settings(design, scores):
            for metric, by_method in _metrics(design, lines).items():
                for method, value in by_method.dropna().items():
                    yield benchmark, setting, method, metric, value


def _router_records(results: Path) -> Iterator[Record]:
    for name, benchmark in _ROUNDS.items():
        # A method is called "null".
        table = pd.read_csv(
            results / f"{name}.csv", index_col=0, keep_default_na=False, na_values=""
        )
        for (row, column), value in table.stack().dropna().items():
            if column in ("Rows on the wrong side", "Right kind"):
                yield benchmark, row, "analyze", column, value
            elif name.endswith("structure"):
                yield benchmark, row, column, "Right variable, or rightly none", value
            elif name.endswith("methods"):
                yield benchmark, "All cells", row, column.replace("Coverage", "90% coverage"), value
            elif column.endswith("MAE"):
                yield (
                    benchmark,
                    row,
                    "analyze" if column == "MAE" else "Flexible expert",
                    "MAE",
                    value,
                )


def export(proximal: Path | None = None, router: Path | None = None, output: Path = ATLAS) -> None:
    """Summarise results that are stored already. Nothing is fitted.

    Args:
        proximal: Holds `evaluate`'s locked results for d2, d2_long, held_out, d4 and published.
        router: The folder in which `evaluate_router` kept the test stream's tables.
        output: The folder to write in. By default, the package's own.
    """
    if not (proximal or router):
        raise ValueError("Give --proximal, --router or both.")
    output.mkdir(parents=True, exist_ok=True)
    readers = {"proximal": (proximal, _proximal_records), "router": (router, _router_records)}
    for name, (results, read) in readers.items():
        if results:
            atlas = pd.DataFrame(read(results), columns=_COLUMNS)
            content = atlas.to_csv(index=False, float_format="%.6g").encode()
            write_atomically(output / f"{name}.csv", content)
            print(f"{len(atlas):,} {name} figures are in {output}.")


if __name__ == "__main__":
    command.run(lambda: tyro.cli(export))
