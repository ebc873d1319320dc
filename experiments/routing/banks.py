"""Banks of examples on disk. They are made a shard at a time, so an interrupted run resumes."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from experiments.routing.examples import Example, Labels, make_example
from prior.worlds.sampler import Stream
from proximal_jax.files import write_atomically
from proximal_jax.router.learned.brief import Brief, Cells, Opinions
from proximal_jax.threads import one_blas_pool

TreeT = TypeVar("TreeT")
FOLDER = Path("runs/banks")
SHARD = 100
SIZES = {"short": (50, 63), "paper": (64, 128), "medium": (129, 360), "long": (361, 1024)}
_SEEDS_PER_SIZE = 100_000
_LEAF: Any = 0
_STRUCTURE = jax.tree.structure(
    Example(
        Brief(_LEAF, _LEAF, Cells(*[_LEAF] * 6), Opinions(*[_LEAF] * 5), _LEAF, _LEAF),
        Labels(),
    )
)


class Cell(NamedTuple):
    scenario: str
    size: str


class _Shard(NamedTuple):
    stream: Stream
    cell: Cell
    start: int
    stop: int

    def path(self, folder: Path) -> Path:
        name = f"{self.cell.size}-{self.start}-{self.stop}.npz"
        return folder / self.stream / self.cell.scenario / name


def stacked(examples: Iterable[TreeT]) -> TreeT:
    def stack(*parts: Any) -> np.ndarray:
        whole = np.stack(parts)
        return whole.astype(jax.dtypes.canonicalize_dtype(whole.dtype))

    return jax.tree.map(stack, *examples)


def joined(banks: Iterable[TreeT]) -> TreeT:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *banks)


def picked(bank: TreeT, rows: Any) -> TreeT:
    return jax.tree.map(lambda part: part[rows], bank)


def _fill(folder: Path, shard: _Shard) -> None:
    scenario, size = shard.cell
    first = _SEEDS_PER_SIZE * [*SIZES].index(size)
    with one_blas_pool():
        made = [
            make_example(shard.stream, scenario, first + seed, SIZES[size])
            for seed in range(shard.start, shard.stop)
        ]
    content, kept = io.BytesIO(), [*filter(None, made)]
    np.savez_compressed(content, *(jax.tree.leaves(stacked(kept)) if kept else []))
    shard.path(folder).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(shard.path(folder), content.getvalue())


def _read(path: Path) -> Example | None:
    with np.load(path) as arrays:
        return jax.tree.unflatten(_STRUCTURE, [*arrays.values()]) if arrays else None


def open_banks(
    folder: Path, stream: Stream, counts: dict[Cell, int], workers: int = 1
) -> dict[Cell, Example]:
    """Each cell's first seeds, less those that a gate refuses. What is missing is made now."""
    if unknown := {cell.size for cell in counts} - SIZES.keys():
        raise ValueError(f"No size {min(unknown)!r}: choose from {', '.join(SIZES)}.")
    if max(counts.values()) > _SEEDS_PER_SIZE:
        raise ValueError(
            f"A bank holds at most {_SEEDS_PER_SIZE:,} examples of a scenario and size."
        )
    shards = [
        _Shard(stream, cell, start, min(start + SHARD, count))
        for cell, count in counts.items()
        for start in range(0, count, SHARD)
    ]
    if missing := [shard for shard in shards if not shard.path(folder).exists()]:
        jobs = (delayed(_fill)(folder, shard) for shard in missing)
        done = Parallel(workers, return_as="generator_unordered")(jobs)
        for _ in tqdm(done, f"{stream} banks", len(missing)):
            pass
    parts: dict[Cell, list[Example]] = {}
    for shard in shards:
        if part := _read(shard.path(folder)):
            parts.setdefault(shard.cell, []).append(part)
    return {cell: joined(found) for cell, found in parts.items()}
