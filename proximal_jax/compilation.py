"""A per-user cache of compiled programs, so that a second process starts quickly."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache


def _private_directory() -> Path | None:
    """Whoever can write to the cache can run code as its reader, so it must be ours alone."""
    directory = platformdirs.user_cache_path("proximal-jax") / "compiled"
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = directory.stat()
    except OSError:
        return None
    is_shared = os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o077)
    return None if is_shared else directory


def _configure(settings: dict[str, object]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()


@contextmanager
def private_cache() -> Iterator[None]:
    """Use the cache inside this block only, and not at all if the user has set up their own."""
    if jax.config.values["jax_compilation_cache_dir"] or not (directory := _private_directory()):
        yield
        return
    ours = {
        "jax_compilation_cache_dir": str(directory),
        "jax_persistent_cache_min_compile_time_secs": 0.05,
    }
    theirs = {name: jax.config.values[name] for name in ours}
    _configure(ours)
    try:
        yield
    finally:
        _configure(theirs)
