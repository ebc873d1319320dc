from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from proximal_jax import ProximalCATE
from proximal_jax.weights import store
from tests.tables import messy


@pytest.fixture(scope="module")
def fitted():
    table, roles = messy()
    table["y"] += 4 * table.a * (table.x0 > 0.3)
    return table, ProximalCATE().fit(table, **roles)


def test_a_saved_model_answers_alike_without_rows_or_weights(fitted, tmp_path, monkeypatch):
    (table, model), path = fitted, tmp_path / "model"
    model.save(path)
    monkeypatch.setattr(store, "SHIPPED", tmp_path / "absent")
    loaded = ProximalCATE.load(path)
    np.testing.assert_array_equal(loaded.predict_interval(table), model.predict_interval(table))
    assert (loaded.result_, loaded.ate(0.8), loaded.att()) == (
        model.result_,
        model.ate(0.8),
        model.att(),
    )
    assert model.holds_rows and not loaded.holds_rows
    assert all(len(table) not in x.shape for x in safetensors.numpy.load_file(path).values())
    with pytest.raises(ValueError, match="include_rows"):
        loaded.subgroups("ward")


def test_rows_are_saved_on_request(fitted, tmp_path):
    fitted[1].save(tmp_path / "model", include_rows=True)
    loaded = ProximalCATE.load(tmp_path / "model")
    assert loaded.holds_rows
    pd.testing.assert_frame_equal(loaded.subgroups("ward"), fitted[1].subgroups("ward"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content[:100], "Cannot load"),
        (lambda content: content.replace(b'format\\": 2', b'format\\": 9'), "later release"),
        (lambda content: store.SHIPPED.read_bytes(), "not written by"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(fitted, tmp_path, damage, message):
    fitted[1].save(path := tmp_path / "model")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        ProximalCATE.load(path)


def test_a_file_of_format_1_gives_the_answers_that_it_gave():
    folder = Path(__file__).with_name("format_1")
    model, rows = (
        ProximalCATE.load(folder / "model.safetensors"),
        pd.read_csv(folder / "answers.csv"),
    )
    np.testing.assert_allclose(model.predict_interval(rows), rows[["lower", "upper"]])
    assert model.ate() == model.result_.ate
    assert model.subgroups("ward").rows.sum() == model.result_.n_rows
