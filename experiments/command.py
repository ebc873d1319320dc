"""What every `python -m experiments.NAME` command does with a mistake in its input."""

import sys
from collections.abc import Callable


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
