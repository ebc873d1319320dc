"""Results on stdout, and progress on stderr."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from proximal_jax.views.description import printable
from proximal_jax.views.summary import WIDTH, summarise

_NARROWEST = 40
_CLEAR_LINE = "\r\x1b[K"


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def print_summary(result: dict[str, Any]) -> None:
    if not _is_terminal(sys.stdout):
        print(summarise(result))
        return
    width = max(min(shutil.get_terminal_size().columns, WIDTH), _NARROWEST)
    print(
        summarise(result, width, str if os.environ.get("NO_COLOR") else "\x1b[1m{}\x1b[0m".format)
    )


def print_notice(kind: str, message: object) -> None:
    """It can quote the user's file, and can interrupt a line of progress."""
    text = "\n".join(map(printable, str(message).split("\n")))
    print(f"{_CLEAR_LINE * _is_terminal(sys.stderr)}{kind}: {text}", file=sys.stderr)


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """In a terminal, a line that counts the seconds and then vanishes. In a log, a plain line."""
    doing = printable(doing)
    if not _is_terminal(sys.stderr):
        print(f"{doing}.", file=sys.stderr, flush=True)
        yield
        return
    start, is_done = time.monotonic(), threading.Event()

    def tick() -> None:
        while not is_done.is_set():
            line = f"{_CLEAR_LINE}{doing}... {time.monotonic() - start:.0f} s"
            print(line, end="", file=sys.stderr, flush=True)
            is_done.wait(0.25)
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        is_done.set()
        ticker.join()
