import json
from dataclasses import replace

import numpy as np
import pytest

from experiments.configuration import from_table, read_config
from experiments.pretraining.config import PretrainingConfig
from proximal_jax.weights import store
from proximal_jax.weights.tensors import WeightsError, read_tensors, write_tensors


def test_the_shipped_weights_carry_the_config_that_trains_them():
    weights = store.load_weights()
    stored = from_table(PretrainingConfig, weights.card.training["config"])
    compact = read_config(PretrainingConfig, "compact")
    # The bank of mechanisms only chooses among a run's checkpoints.
    assert replace(stored, mechanisms=compact.mechanisms) == compact
    assert weights.card.training["episodes"] == json.loads(store.MANIFEST.read_text())["episodes"]


def test_saving_and_loading_loses_nothing(tmp_path):
    weights = store.load_weights()
    sha256 = store.save_weights(tmp_path / "copy", weights.parameters, weights.card)
    copy = store.load_weights(tmp_path / "copy")
    assert (copy.sha256, copy.card) == (sha256, weights.card)
    assert store.save_weights(tmp_path / "again", copy.parameters, copy.card) == sha256
    np.testing.assert_equal(copy.parameters, weights.parameters)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "checksum"),
        (lambda content: content[:1000], "Cannot use"),
        (lambda content: content.replace(b'format\\": 2', b'format\\": 9'), "later release"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, message):
    (tmp_path / "weights").write_bytes(damage(store.SHIPPED.read_bytes()))
    with pytest.raises(WeightsError, match=message):
        store.load_weights(tmp_path / "weights")


def test_other_weights_cannot_pose_as_the_shipped_ones(tmp_path, monkeypatch):
    weights = store.load_weights()
    monkeypatch.setattr(store, "SHIPPED", tmp_path / "weights")
    store.save_weights(
        store.SHIPPED, {name: 2 * x for name, x in weights.parameters.items()}, weights.card
    )
    with pytest.raises(WeightsError, match="SHA-256"):
        store.load_weights()


def test_tensors_that_do_not_fit_their_card_are_refused(tmp_path):
    weights = store.load_weights()
    store.save_weights(tmp_path / "weights", dict([*weights.parameters.items()][1:]), weights.card)
    with pytest.raises(WeightsError, match="1 missing"):
        store.load_weights(tmp_path / "weights")


def test_the_shipped_tensors_fit_their_card():
    # By default they are taken on trust, and by path they are checked.
    assert store.load_weights(store.SHIPPED).sha256 == store.load_weights().sha256


def test_another_network_can_use_the_format_but_not_pose_as_this_one(tmp_path):
    tensors, card, path = {"kernel": np.eye(2)}, {"width": 2}, tmp_path / "weights"
    sha256 = write_tensors(path, tensors, card)
    np.testing.assert_equal(read_tensors(path, sha256), (tensors, card, sha256))
    with pytest.raises(WeightsError, match="Cannot use"):
        store.load_weights(path)
