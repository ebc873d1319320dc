"""Time this project beside its peers, at equal size, precision and threads."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple, get_args

import tyro

from experiments import command
from experiments.benchmarks import estimators, ours
from experiments.benchmarks.timing import Timing, Work, measure
from experiments.training.devices import Accelerator
from proximal_jax.network.model import Precision

Part = Literal["predict", "gradient", "prior", "training", "memory", "estimator"]
_PRECISIONS: tuple[Precision, ...] = ("float32", "bfloat16")
_GRADIENT_SIZE = (1056, 128, 19)


class Row(NamedTuple):
    work: str
    ours: Timing
    peer: Timing | None = None
    flops: float | None = None
    dtype: Precision = "float32"


def forward_flops(rows: int, queries: int, columns: int) -> float:
    """The matrix products that one forward pass cannot do without, at the paper's size."""
    net, units = ours.NETWORK, rows + queries

    def block(asking: int, remembered: int, keys: int, width: int) -> int:
        return (
            4 * width * ((1 + net.expansion) * width * asking + width * remembered + keys * asking)
        )

    points, tokens = net.inducing_points, columns + net.cls_tokens
    column = block(points, rows, rows, net.width) + block(units, points, points, net.width)
    row = (net.row_blocks - 1) * block(tokens, tokens, tokens, net.width)
    row += block(net.cls_tokens, tokens, tokens, net.width)
    context = (net.context_blocks - 1) * block(units, rows, rows, net.context_width)
    context += block(queries, rows, rows, net.context_width)
    return net.column_blocks * columns * column + units * row + context


def _peer_work(name: str, *arguments: Any) -> Work:
    return getattr(import_module("experiments.benchmarks.pytorch"), name)(*arguments)


def _rows(
    accelerator: Accelerator,
    parts: tuple[Part, ...],
    peer: Callable[..., Timing | None],
    draws: int,
) -> Iterator[Row]:
    def own(work: Callable[..., Work], *arguments: Any) -> Timing:
        return measure(partial(work, accelerator, *arguments))

    if "predict" in parts:
        for rows in (2048, 512):
            for dtype in _PRECISIONS:
                size = (rows, 256, 15)
                timings = own(ours.predict, *size, dtype), peer("predict", *size, dtype)
                yield Row(f"Predict, {rows:,} rows", *timings, forward_flops(*size), dtype)
    if "gradient" in parts:
        job = (*_GRADIENT_SIZE, "float32")
        timings = own(ours.gradient, *job), peer("gradient", *job)
        yield Row("Forward and backward", *timings, 3 * forward_flops(*_GRADIENT_SIZE))
    if "prior" in parts:
        yield Row("Prior, per episode", own(ours.prior), peer("prior", draws))
    if "training" in parts:
        batch = 4 if accelerator == "cpu" else 64
        dtype = "float32" if accelerator == "cpu" else "bfloat16"
        theirs, network = peer("prior", draws), peer("gradient", *_GRADIENT_SIZE, dtype)
        if theirs and network:
            theirs = theirs._replace(seconds=theirs.seconds + network.seconds)
        timing = own(ours.training, "paper", batch, dtype, 2)
        yield Row(f"Training step of {batch}, per episode", timing, theirs, dtype=dtype)
        yield Row(
            "`compact` training, per episode", own(ours.training, "compact", 8, "float32", 40)
        )
    if "memory" in parts:
        size = (16_384, 256, 15)
        yield Row(
            "Predict, 16,384 rows", own(ours.predict, *size, "float32"), None, forward_flops(*size)
        )


def _network_table(
    accelerator: Accelerator, parts: tuple[Part, ...], peer: bool, peer_draws: int
) -> Iterator[str]:
    @cache
    def time_peer(name: str, *arguments: Any) -> Timing | None:
        return measure(partial(_peer_work, name, accelerator, *arguments)) if peer else None

    @cache
    def matmul_rate(dtype: Precision) -> float:
        return 2 * ours.MATMUL_SIZE**3 / measure(partial(ours.matmul, accelerator, dtype)).seconds

    yield (
        "| Work | Precision | Ours, s | PyTorch, s | Speed-up | Our compile, s | GFLOP/s (of "
        "matmul) | Peak GB, ours / PyTorch |"
    )
    yield "|---" * 8 + "|"
    for row in _rows(accelerator, parts, time_peer, peer_draws):
        rate = row.flops and row.flops / row.ours.seconds
        cells = [
            row.work,
            row.dtype,
            f"{row.ours.seconds:.3g}",
            row.peer and f"{row.peer.seconds:.3g}",
            row.peer and f"{row.peer.seconds / row.ours.seconds:.2f}x",
            f"{row.ours.start_up:.0f}",
            rate and f"{rate / 1e9:.0f} ({rate / matmul_rate(row.dtype):.0%})",
            " / ".join(
                f"{timing.peak_bytes / 1e9:.1f}" for timing in (row.ours, row.peer) if timing
            ),
        ]
        yield f"| {' | '.join(str(cell or '') for cell in cells)} |"


def speed(
    accelerator: Accelerator = "cpu",
    parts: tuple[Part, ...] = get_args(Part),
    peer: bool = True,
    peer_draws: int = 12,
) -> None:
    """Time this project beside its peers, and print Markdown tables. Use an idle machine.

    Args:
        accelerator: One device of this kind is timed.
        parts: What to time. The estimator always runs on the host.
        peer: Time PyTorch and EconML too, which needs the `peers` extra.
        peer_draws: Episodes in the mean time of PyTorch's prior.
    """
    has_network, has_estimator = bool({*parts} - {"estimator"}), "estimator" in parts
    needed = ["tabicl"] * has_network + ["econml"] * has_estimator
    if peer and (accelerator == "tpu" or not all(map(find_spec, needed))):
        raise ValueError(
            "The peers need a CPU or GPU and `pip install '.[peers]'`. Or pass --no-peer."
        )
    if has_network:
        for line in _network_table(accelerator, parts, peer, peer_draws):
            print(line, flush=True)
        print()
    if has_estimator:
        for line in estimators.table(with_econml=peer):
            print(line, flush=True)


if __name__ == "__main__":
    command.run(lambda: tyro.cli(speed))
