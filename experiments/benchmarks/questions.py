"""A simulated table and its query file, for each class of question and at any length."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import tomli_w

QueryClass = Literal["proximal", "static", "spillover", "regime"]
_COVARIATES = [f"x{j}" for j in range(5)]
_EFFECT = {"treatment": "a", "outcome": "y", "covariates": _COVARIATES}
_QUERIES: dict[QueryClass, dict[str, Any]] = {
    "proximal": _EFFECT | {"treatment_proxies": ["z0", "z1"], "outcome_proxies": ["w0", "w1"]},
    "static": _EFFECT | {"assumptions": {"hidden_confounding": False}},
    "spillover": _EFFECT
    | {"unit": "unit", "edges": "edges.csv", "contrast": [0.25, 0.75]}
    | {"assumptions": {"randomised": True}},
    "regime": {"outcome": "y", "covariates": _COVARIATES},
}


class Question(NamedTuple):
    table: Path
    query: Path


def _write(path: Path, columns: dict[str, np.ndarray]) -> None:
    cells = np.column_stack([*columns.values()])
    np.savetxt(path, cells, "%.7g", ",", header=",".join(columns), comments="")


def write_question(folder: Path, kind: QueryClass, rows: int, seed: int) -> Question:
    folder.mkdir(parents=True)
    rng = np.random.default_rng([rows, seed])
    x, (hidden, noise) = rng.normal(size=(len(_COVARIATES), rows)), rng.normal(size=(2, rows))
    columns = dict(zip(_COVARIATES, x, strict=True))
    y, lean = x[0] + np.tanh(x[1]) - 0.5 * x[2] + noise, rng.logistic(size=rows)
    match kind:
        case "proximal":
            arm = lean + hidden + 0.5 * x[0] > 0
            columns |= {name: hidden + rng.normal(size=rows) for name in ("z0", "z1", "w0", "w1")}
            columns |= {"a": arm, "y": y + hidden + arm * (1 + 0.5 * x[3])}
        case "static":
            arm = lean + 0.5 * x[0] > 0
            columns |= {"a": arm, "y": y + arm * (1 + 0.5 * x[3])}
        case "spillover":
            # A ring, on which each unit meets the two to either side.
            unit, arm = np.arange(rows), lean > 0
            met = (unit + np.array([[1], [2], [-1], [-2]])) % rows
            _write(folder / "edges.csv", {"source": np.tile(unit, 2), "target": met[:2].ravel()})
            columns |= {"unit": unit, "a": arm, "y": y + arm + 2 * arm[met].mean(axis=0)}
        case "regime":
            columns["y"] = y + 2 * x[2] * (x[4] > 0)
    question = Question(folder / "table.csv", folder / "query.toml")
    _write(question.table, columns)
    question.query.write_text(tomli_w.dumps({"class": kind} | _QUERIES[kind]))
    return question
