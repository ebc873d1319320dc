"""Measure many datasets, keeping each one's regressions so that an audit resumes."""

import hashlib
import json
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from experiments.audits.datasets import Source
from experiments.audits.measures import direct_measures, regression_measures
from experiments.configuration import to_toml
from proximal_jax.files import write_atomically


def collect(source: Source, datasets: int, regressed: int, output: Path) -> pd.DataFrame:
    """A row for each valid dataset. Those past the first `regressed` lack the regressions."""
    # Naming the folder after the settings keeps one prior's results from passing for another's.
    folder = output / "records" / hashlib.sha256(to_toml(source).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    records = []
    for index in tqdm(range(datasets), unit="dataset"):
        if (data := source.draw(index)) is None:
            continue
        records.append(direct_measures(data, source.prior.propensity_floor))
        if index < regressed:
            if not (path := folder / f"{index}.json").exists():
                write_atomically(path, json.dumps(regression_measures(data)).encode())
            records[-1] |= json.loads(path.read_text())
    if not records:
        raise ValueError(f"None of the {datasets} datasets was valid. Check the prior's settings.")
    return pd.DataFrame(records)
