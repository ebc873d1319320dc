import subprocess
import sys

import jax
import numpy as np
import pytest

from proximal_jax import compilation
from proximal_jax.compilation import kept_program, private_cache
from proximal_jax.network.inference import padded_size

ONES = np.ones(3, np.float32)
FIT = """
import sys
from proximal_jax import ProximalCATE
from tests.tables import confounded

table, roles, _ = confounded(int(sys.argv[1]), int(sys.argv[2]))
print("network" in ProximalCATE().fit(table, **roles).result_.experts, "flax" in sys.modules)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    (tmp_path / "compiled").mkdir(0o700)
    return tmp_path / "compiled"


def is_built(name="double", x=ONES, **options):
    """Run a program with nothing remembered, as a new process would."""
    builds = []

    def build():
        builds.append(name)
        return lambda given: {"twice": 2 * given["x"]}

    program = kept_program(name, build, **options)
    for _ in range(2):
        np.testing.assert_array_equal(program({"x": x})["twice"], 2 * x)
    return bool(builds)


def test_a_program_is_built_once_for_each_name_and_shape(folder):
    cases = [{}, {"name": "other"}, {"x": ONES[1:]}, {"x": np.arange(3)}, {"quick": True}]
    assert all(is_built(**case) for case in cases)
    assert not any(is_built(**case) for case in cases)


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(compilation, "_SOURCE", "edited"),
        lambda patch: patch.setattr(compilation, "version", lambda _: "99"),
        lambda patch: patch.setattr(compilation, "_processor", lambda: "older"),
        lambda patch: patch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=true"),
    ],
)
def test_a_program_from_other_surroundings_is_not_used(folder, monkeypatch, change):
    assert is_built()
    change(monkeypatch)
    assert is_built()


def test_a_program_follows_the_settings_of_each_call(folder):
    program = kept_program("one", lambda: lambda: jax.numpy.ones(1))
    assert program().dtype == np.float32
    with jax.enable_x64():
        assert program().dtype == np.float64
    for _ in range(2):
        with jax.default_device(device := jax.devices("cpu")[1]):
            assert kept_program("one", lambda: lambda: jax.numpy.ones(1))().device == device


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-99], lambda x: x[:99] + x[100:]])
def test_a_damaged_program_is_rebuilt(folder, damage):
    is_built()
    [entry] = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert is_built()
    assert not is_built()


def test_a_program_is_not_read_from_a_folder_that_others_can_write(folder):
    is_built()
    folder.chmod(0o777)
    assert is_built()


def test_a_cache_that_cannot_be_written_only_costs_time(folder, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(compilation, "write_atomically", fail)
    assert is_built() and is_built()


def test_old_programs_make_way(folder, monkeypatch):
    monkeypatch.setattr(compilation, "_MOST_PROGRAMS", 2)
    assert all(map(is_built, "abc"))
    assert len([*folder.iterdir()]) == 2


def test_a_second_process_fits_another_table_without_flax(pytestconfig):
    def fit(*sizes):
        command = [sys.executable, "-c", FIT, *sizes]
        return subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True).split()

    fit("300", "1")
    assert fit("2000", "4") == ["True", "False"]


@pytest.mark.parametrize(("mode", "is_used"), [(0o700, True), (0o777, False)])
def test_programs_are_cached_only_where_nobody_else_can_write(mode, is_used, folder):
    folder.chmod(mode)
    with private_cache():
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.jit(lambda x: x * mode)(1.0)
    assert any(folder.iterdir()) == is_used
    assert jax.config.jax_compilation_cache_dir is None


def test_all_table_sizes_share_a_few_shapes_with_little_padding():
    shapes = {rows: padded_size(rows, 512) for rows in range(50, 16_385)}
    assert len(set(shapes.values())) == 11
    assert all(rows <= padded <= max(512, 1.5 * rows) for rows, padded in shapes.items())
