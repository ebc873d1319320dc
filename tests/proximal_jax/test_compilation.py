import jax
import pytest

from proximal_jax.compilation import private_cache
from proximal_jax.network.inference import padded_size


@pytest.mark.parametrize(("mode", "is_used"), [(0o700, True), (0o777, False)])
def test_programs_are_cached_only_where_nobody_else_can_write(mode, is_used, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    (folder := tmp_path / "compiled").mkdir()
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
