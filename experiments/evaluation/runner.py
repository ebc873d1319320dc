"""Fit whatever a results folder still lacks."""

import sys
from itertools import product
from pathlib import Path

from tqdm import tqdm

from experiments.evaluation.config import FIRST_SEED, EvaluationConfig, matching
from experiments.evaluation.designs import Design, Episode
from experiments.evaluation.scoring import score
from experiments.evaluation.store import Store


def open_store(folder: Path, config: EvaluationConfig, design: Design) -> Store:
    identity = {"design": config.design, "seeds": config.seeds, "curves": config.curves}
    return Store(folder, identity | {"data": design.settings})


def plan(
    config: EvaluationConfig, design: Design, shard: int = 0, shards: int = 1
) -> list[Episode]:
    """A shard's episodes. Every size of a realisation falls in the same shard."""
    if not 0 <= shard < shards:
        raise ValueError(f"--shard must be at least 0 and below --shards {shards}, got {shard}.")
    cells = matching(config.cells, {cell: (cell,) for cell in design.columns}, "cell")
    sources = matching(config.source_names, {name: (name,) for name in design.sources}, "source")
    seeds = range(FIRST_SEED[config.seeds], FIRST_SEED[config.seeds] + config.replicates)
    # Rotating the sources from cell to cell makes a lone shard a balanced sample of both.
    realisations = [
        (cell, sources[(turn + index) % len(sources)], seed)
        for turn, (seed, cell) in enumerate(product(seeds, cells))
        for index in range(len(sources))
    ]
    if len(sources) == 1:
        # With nothing to rotate, a stride through the cells would skip some at every seed.
        realisations.sort(key=lambda each: cells.index(each[0]))
    mine = sorted(realisations[shard::shards], key=lambda each: each[2])
    return [Episode(*each, size) for each in mine for size in config.sizes]


def run(config: EvaluationConfig, design: Design, store: Store, episodes: list[Episode]) -> None:
    methods = config.selected
    for name, method in methods.items():
        store.register(name, method)
    readings = {name: dict(method.rows(name)) for name, method in methods.items()}
    for episode in tqdm(episodes, unit="episode", disable=None):
        case = None
        for name, method in methods.items():
            stored = store.rows(name, episode)
            missing = {row: changes for row, changes in readings[name].items() if row not in stored}
            if not missing:
                continue
            case = case or design.case(episode)
            rows = score(method, missing, case, curves=config.curves)
            for row, scores in rows.items():
                if scores["status"] == "failed":
                    tqdm.write(f"{row} failed on {episode}: {scores['reason']}", file=sys.stderr)
                elif scores["status"] == "not_run":
                    tqdm.write(f"{row} was not run: {scores['reason']}", file=sys.stderr)
                    store.mark_not_run(name, {row: scores["reason"]})
                    del readings[name][row]
            store.add(name, episode, {row: rows[row] for row in rows if row in readings[name]})
