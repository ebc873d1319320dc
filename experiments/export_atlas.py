"""Write the stored results of `experiments.evaluate` into the package, for the app's atlas."""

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


def _records(results: Path) -> Iterator[tuple[str, str, str, str, float]]:
    for design, benchmark in _BENCHMARKS.items():
        scores = pd.read_csv(results / design / "scores.csv", dtype={"source": str}).fillna(
            {"source": ""}
        )
        for setting, lines in _settings(design, scores):
            for metric, by_method in _metrics(design, lines).items():
                for method, value in by_method.dropna().items():
                    yield benchmark, setting, method, metric, value


def export(results: Path, output: Path = ATLAS / "proximal.csv") -> None:
    """Summarise results that are stored already. Nothing is fitted.

    Args:
        results: Holds the locked seeds' results folder of d2, d2_long, held_out, d4 and published.
        output: The file to write. By default, the package's own.
    """
    columns = ["benchmark", "setting", "method", "metric", "value"]
    atlas = pd.DataFrame(_records(results), columns=columns)
    output.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(output, atlas.to_csv(index=False, float_format="%.6g").encode())
    print(f"{len(atlas):,} figures are in {output}.")


if __name__ == "__main__":
    command.run(lambda: tyro.cli(export))
