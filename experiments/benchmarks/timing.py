"""Timing one piece of work in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np


class Work(NamedTuple):
    run: Callable[[int], Any]
    """Does one repeat, given its number, and returns only when it is done."""
    repeats: int = 5
    warm_ups: int = 1
    items: int = 1
    """Episodes in a repeat."""
    varies: bool = False
    """Whether each repeat is another random job, so that the mean counts and not the median."""
    device_bytes: Callable[[], int] = lambda: 0


class Timing(NamedTuple):
    seconds: float
    """For one item."""
    start_up: float
    """What the warm-up took over and above that: tracing and compiling."""
    peak_bytes: int


def _measure(prepare: Callable[[], Work]) -> Timing:
    work, times = prepare(), []
    for repeat in range(work.warm_ups + work.repeats):
        start = time.perf_counter()
        work.run(repeat)
        times.append(time.perf_counter() - start)
    typical = float((np.mean if work.varies else np.median)(times[work.warm_ups :]))
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    start_up = max(sum(times[: work.warm_ups]) - work.warm_ups * typical, 0.0)
    return Timing(typical / work.items, start_up, work.device_bytes() or host)


def measure(prepare: Callable[[], Work]) -> Timing:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, prepare).result()
