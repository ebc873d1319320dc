"""The real tables of appendix D.2, cut to ten standardised columns."""

import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.datasets import fetch_openml

PAPER_SOURCES = (
    "pol",
    "MiniBooNE",
    "default-of-credit-card-clients",
    "Higgs",
    "jannis",
    "heloc",
    "covertype",
    "albert",
    "road-safety",
    "Ailerons",
    "superconduct",
    "Allstate_Claims_Severity",
)
DIMENSION = 5
CALIBRATION_ROWS = 1536
"""The paper's smallest source then has just enough left for 8,192 rows and the queries."""
CLIPPED_TAIL = 0.001
MIN_DISTINCT = 10
MAX_MISSING = 0.2


class Source(NamedTuple):
    """Covariates in the first `DIMENSION` columns, and hidden variables in the rest."""

    calibration: Float[np.ndarray, "calibration columns"]
    pool: Float[np.ndarray, "pool columns"]


def name_seed(name: str) -> int:
    return zlib.crc32(name.encode())


def source_files(folder: str | Path) -> dict[str, Path]:
    paths = sorted([*Path(folder).glob("*.csv"), *Path(folder).glob("*.csv.gz")])
    if not paths:
        raise ValueError(f"{folder} holds no .csv or .csv.gz file to use as a source.")
    return {path.name.removesuffix(".gz").removesuffix(".csv"): path for path in paths}


def source_names(folder: str | Path | None = None) -> tuple[str, ...]:
    """The tables in a folder, or without one the paper's twelve, which come from OpenML."""
    return PAPER_SOURCES if folder is None else tuple(source_files(folder))


def _read(name: str, folder: str | Path | None) -> pd.DataFrame:
    if folder is None:
        return fetch_openml(name, as_frame=True).frame
    files = source_files(folder)
    if name not in files:
        raise ValueError(f"{folder} has no source {name!r}. It has {', '.join(files)}.")
    return pd.read_csv(files[name])


def _can_be_calibrated(column: pd.Series) -> bool:
    return bool(
        column.isna().mean() <= MAX_MISSING
        and column.nunique() >= MIN_DISTINCT
        and column.quantile(0.75) > column.quantile(0.25)
    )


@cache
def load_source(name: str, folder: str | Path | None = None) -> Source:
    """The split and the choice of columns depend on the name alone, and never on a seed."""
    table = _read(name, folder).select_dtypes("number").astype(float)
    row_rng, column_rng = np.random.default_rng(name_seed(name)).spawn(2)
    table = table.where(np.isfinite(table)).iloc[row_rng.permutation(len(table))]
    usable = [key for key, column in table[:CALIBRATION_ROWS].items() if _can_be_calibrated(column)]
    if len(usable) < 2 * DIMENSION or len(table) <= CALIBRATION_ROWS:
        raise ValueError(
            f"The source {name} has {len(table)} rows and {len(usable)} numeric columns that vary "
            f"enough. It needs over {CALIBRATION_ROWS} rows and {2 * DIMENSION} such columns."
        )
    chosen = [usable[index] for index in column_rng.permutation(len(usable))[: 2 * DIMENSION]]
    values = table[chosen].to_numpy()
    low, median, high = np.nanquantile(
        values[:CALIBRATION_ROWS], [CLIPPED_TAIL, 0.5, 1 - CLIPPED_TAIL], axis=0
    )
    values = np.where(np.isnan(values), median, values).clip(low, high)
    calibration = values[:CALIBRATION_ROWS]
    values = (values - calibration.mean(axis=0)) / calibration.std(axis=0)
    values.setflags(write=False)
    return Source(values[:CALIBRATION_ROWS], values[CALIBRATION_ROWS:])
