"""Time each class of query through Python, the command line and the app."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple, get_args
from unittest.mock import patch

import tyro

from experiments import command
from experiments.benchmarks import catheterisation, sessions
from experiments.benchmarks.questions import QueryClass, Question, write_question
from experiments.benchmarks.sessions import COMMAND, time_command
from experiments.benchmarks.timing import measure

Interface = Literal["python", "cli", "app"]
_NAMES = {"python": "Python", "cli": "CLI", "app": "App"}


class Seconds(NamedTuple):
    cold: float
    warm: float | None = None
    first_ever: float | None = None


@contextmanager
def _empty_cache() -> Iterator[Path]:
    """For the processes that start inside this block. The user's own cache is left alone."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, XDG_CACHE_HOME=folder):
        os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
        yield Path(folder)


def _one_process(interface: Interface, questions: Sequence[Question]) -> Seconds:
    if interface == "cli":
        table, query = questions[0]
        return Seconds(time_command(COMMAND, "analyze", table, "--query", query))
    timing = measure(partial(getattr(sessions, f"in_{interface}"), questions))
    # A start-up is never negative, so where noise hides it, cold reads the same as warm.
    return Seconds(timing.seconds + timing.start_up, timing.seconds)


def _time(interface: Interface, questions: Sequence[Question], repeats: int) -> Seconds:
    with _empty_cache() as cache:
        runs = [_one_process(interface, questions)]
        # If it compiled nothing, the first process was no different from a later one.
        first_ever = runs.pop().cold if any(cache.rglob("*.program")) else None
        runs += [_one_process(interface, questions) for _ in range(repeats - len(runs))]
    warm = [run.warm for run in runs if run.warm]
    return Seconds(median(run.cold for run in runs), median(warm) if warm else None, first_ever)


def _row(*cells: object) -> str:
    return f"| {' | '.join(f'{x:.2f}' if isinstance(x, float) else str(x or '') for x in cells)} |"


def _header(*titles: str) -> str:
    return f"{_row(*titles)}\n{'|---' * len(titles)}|"


def _tables(
    classes: Sequence[QueryClass], sizes: Sequence[int], through: Sequence[Interface], repeats: int
) -> Iterator[str]:
    columns = [(i, when) for i in through for when in ("cold", "warm")[: 1 if i == "cli" else 2]]
    yield _header("Query", "Rows", *(f"{_NAMES[i]} {when}, s" for i, when in columns))
    firsts = []
    for kind in classes:
        for rows in sizes:
            with TemporaryDirectory() as folder:
                questions = [write_question(Path(folder, str(s)), kind, rows, s) for s in (0, 1)]
                found = {i: _time(i, questions, repeats) for i in through}
            yield _row(kind, f"{rows:,}", *(getattr(found[i], when) for i, when in columns))
            if any(times := [seconds.first_ever for seconds in found.values()]):
                firsts.append(_row(kind, f"{rows:,}", *times))
    if firsts:
        yield "\n" + _header("First ever", "Rows", *(f"{_NAMES[i]}, s" for i in through))
        yield from firsts


def _race(path: Path, repeats: int) -> Iterator[str]:
    commands: list[list[str | Path]] = [
        [COMMAND, "estimate", path, *catheterisation.OPTIONS],
        [sys.executable, "-m", catheterisation.__name__, path],
    ]
    # They take turns, so that a busy spell of the machine slows both.
    times = [[time_command(*each) for each in commands] for _ in range(repeats)]
    ours, theirs = map(median, zip(*times, strict=True))
    yield _header("Catheterisation, cold", "Seconds", "Times ours")
    yield _row("`proximal-jax estimate`", ours, "")
    yield _row("A script that fits `CausalForestDML`", theirs, f"{theirs / ours:.1f}")


def interfaces(
    classes: tuple[QueryClass, ...] = get_args(QueryClass),
    sizes: tuple[int, ...] = (500, 5_000, 50_000),
    through: tuple[Interface, ...] = get_args(Interface),
    repeats: int = 1,
    rhc: Path | None = None,
    races: int = 2,
) -> None:
    """Time each class of query from a CSV file to its answer, and print Markdown tables.

    Cold is a new process that finds its compiled programs in the cache, and first ever is one that
    does not. Warm is a second table in the same process. Python is timed from its import, the
    command line as a whole, and the app from the click on Analyze until the page is complete, with
    no browser. Use an idle machine.

    Args:
        classes: The classes of query. Name none to time --rhc alone.
        sizes: Rows of the simulated tables, which have five covariates.
        through: The app needs the `app` extra.
        repeats: New processes for each cold and warm figure, which is their median.
        rhc: The catheterisation table, to race `estimate` against EconML from the `peers` extra.
        races: Turns that each side of that race takes.
    """
    if min(repeats, races, *sizes) < 1:
        raise ValueError("--sizes, --repeats and --races must be at least 1.")
    if classes and "app" in through and not find_spec("streamlit"):
        raise ValueError("The app needs `pip install '.[app]'`. Or pass --through python cli.")
    if rhc and not (rhc.is_file() and find_spec("econml")):
        raise ValueError(f"--rhc needs the file {rhc}, and `pip install '.[peers]'`.")
    if classes:
        for line in _tables(classes, sizes, through, repeats):
            print(line, flush=True)
        print()
    if rhc:
        print(*_race(rhc, races), sep="\n")


if __name__ == "__main__":
    command.run(lambda: tyro.cli(interfaces))
