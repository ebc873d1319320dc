"""A per-user cache of compiled programs, so that a second process starts quickly."""

import hashlib
import os
import pickle
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
import platformdirs
from jax.experimental import serialize_executable
from jax.experimental.compilation_cache import compilation_cache
from jax.stages import Compiled

from proximal_jax.files import write_atomically

_MOST_PROGRAMS = 64
_LIBRARIES = ("jax", "jaxlib", "flax", "numpy")
_UNOPTIMISED: dict[str, Any] = {
    "xla_backend_optimization_level": 0,
    "xla_cpu_parallel_codegen_split_count": 1,
}
_QUICK_OPTIONS = (_UNOPTIMISED | {"xla_cpu_use_fusion_emitters": False}, _UNOPTIMISED)
"""The best first. XLA's older code generator is four times as quick, but JAX 0.11 lacks it."""


def _private_directory() -> Path | None:
    """The cache, unless the user has set up their own or turned caching off.

    Whoever can write to it can run code as its reader, so it must be ours alone.
    """
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] or not settings["jax_enable_compilation_cache"]:
        return None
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
    if not (directory := _private_directory()):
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


def _source_digest() -> str:
    digest, package = hashlib.sha256(), Path(__file__).parent
    for path in sorted(package.rglob("*.py")):
        with suppress(OSError):  # Editors leave dangling links.
            digest.update(bytes(path.relative_to(package)) + path.read_bytes())
    return digest.hexdigest()


_SOURCE = _source_digest()


def _processor() -> str:
    """Machines that share a home folder may not share an instruction set."""
    try:
        listed = re.search(r"^(flags|Features).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    except OSError:
        listed = None
    return listed[0] if listed else platform.node()


def _surroundings(device: Any) -> list[object]:
    return [
        _SOURCE,
        [platform.python_version(), *map(version, _LIBRARIES)],
        [_processor(), device.id, device.device_kind, device.client.platform_version],
        [os.environ.get(name) for name in ("XLA_FLAGS", "LIBTPU_INIT_ARGS")],
    ]


def _load(path: Path, device: Any) -> Compiled | None:
    try:
        content = path.read_bytes()
        digest, payload = content[:32], content[32:]
        if hashlib.sha256(payload).digest() != digest:
            return None
        # JAX links LAPACK when it first lowers a call to it. Unlinked, a program would crash.
        jax.jit(jax.lax.linalg.cholesky).lower(np.eye(2, dtype=np.float32))
        program, inputs, outputs = pickle.loads(payload)
        return serialize_executable.deserialize_and_load(
            program, inputs, outputs, backend=device.client, execution_devices=[device]
        )
    except Exception:  # Whatever is wrong with an entry, compiling again mends it.
        return None


def _store(path: Path, program: Compiled) -> None:
    if _source_digest() != _SOURCE:  # The package changed under this process.
        return
    # A full disk, or a backend that cannot write its programs out, only costs time.
    with suppress(OSError, ValueError, RuntimeError):
        payload = pickle.dumps(serialize_executable.serialize(program))
        write_atomically(path, hashlib.sha256(payload).digest() + payload)
        for old in sorted(path.parent.glob("*.program"), key=os.path.getmtime)[:-_MOST_PROGRAMS]:
            old.unlink()


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...], quick: bool) -> Compiled:
    lowered = jax.jit(function).lower(*arguments)
    if quick and jax.default_backend() == "cpu":
        for options in _QUICK_OPTIONS:
            with suppress(jax.errors.JaxRuntimeError):  # XLA's options come and go.
                return lowered.compile(options)
    return lowered.compile()


def _kept(key: object, compile_it: Callable[[], Compiled]) -> Compiled:
    if not (directory := _private_directory()):
        return compile_it()
    device = jax.device_put(np.float32(0)).device
    digest = hashlib.sha256(repr((key, _surroundings(device))).encode())
    path = directory / f"{digest.hexdigest()}.program"
    if (program := _load(path, device)) is None:
        _store(path, program := compile_it())
    return program


def kept_program(
    name: str, build: Callable[[], Callable[..., Any]], *, quick: bool = False
) -> Callable[..., Any]:
    """Like `jax.jit(build())`, but a later process neither builds, traces nor compiles it.

    The whole executable is kept on disk, for each set of argument shapes. The key also holds this
    package's source, the libraries' versions, the device and JAX's settings. Hold on to the
    result, with `functools.cache` say, since it remembers the programs that it has loaded.

    Args:
        name: Must spell out all that the function depends on besides its arguments and this
            package's source, as in `f"router {config}"`. Pass weights as arguments.
        build: Returns a pure function, and is called only on a miss, so import Flax inside it.
            The function runs on the default device. It takes positional arguments and returns
            arrays, or dicts, lists and tuples of them. Loading a program imports the module of
            any named tuple among those, so define them away from Flax.
        quick: On a CPU, compile several times faster and run about half as fast. It suits a
            program that takes milliseconds, and is run a few times in an analysis.
    """
    programs: dict[object, Compiled] = {}
    built = cache(build)

    def run(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        settings = repr(sorted(jax.config.values.items()))
        key = (name, quick, settings, structure, *map(jax.typeof, leaves))
        if key not in programs:
            programs[key] = _kept(key, lambda: _compile(built(), arguments, quick))
        return programs[key](*arguments)

    return run
