"""The port against the `tabicl` package, on a full-size checkpoint with every tensor redrawn."""

import copy
import datetime
from dataclasses import replace

import jax
import numpy as np
import pytest

from baselines import PLearner, TLearner
from baselines.tabicl import TabICLRegressor, read_checkpoint
from experiments.configuration import read_config
from experiments.port_tabicl import port
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.task import PretrainingTask
from proximal_jax import ProximalFM, Refusal
from proximal_jax.layers.parameters import with_parameters
from proximal_jax.network.backbone import Table
from proximal_jax.network.model import abstract_network
from proximal_jax.network.tabicl import as_regressor
from tests.tables import confounded

pytest.importorskip("tabicl", reason="The oracle needs the `peers` extra.")
import torch
from tabicl._model.tabicl import TabICL

from experiments.benchmarks.pytorch import SETTINGS, random_tabicl

N_ROWS = 18


@pytest.fixture(scope="module")
def oracle():
    return random_tabicl()


@pytest.fixture(scope="module")
def path(oracle, tmp_path_factory):
    path = tmp_path_factory.mktemp("tabicl") / "regressor.ckpt"
    torch.save({"config": SETTINGS, "state_dict": oracle.state_dict(), "curr_step": 3}, path)
    return path


def theirs(oracle, x, y):
    model = copy.deepcopy(oracle).to(torch.from_numpy(x).dtype)
    with torch.no_grad():
        return model(torch.from_numpy(x)[None], torch.from_numpy(y)[None])[0].numpy()


def ours(ported, x, y, padding=0, **changes):
    def forward(parameters, table, queries):
        network = with_parameters(abstract_network(replace(ported.config, **changes)), parameters)
        return network.backbone.decode(network.backbone.encode(table, queries.shape[-1]), queries)

    values, outcome = np.pad(x[:N_ROWS], (0, padding)), np.pad(y, (0, padding))
    arms, sizes = (
        np.arange(len(outcome)) % 2 == 0,
        (np.array([N_ROWS]), np.array([[x.shape[1], 0, 0]])),
    )
    table, queries = (
        Table(values[None], arms[None], outcome[None], *sizes),
        np.pad(x[N_ROWS:], ((0, 0), (0, padding))),
    )
    with jax.enable_x64(x.dtype == np.float64), jax.default_matmul_precision("highest"):
        return np.asarray(jax.jit(forward)(ported.parameters, table, queries[None]))[0]


def sample(columns, dtype):
    rng = np.random.default_rng(0)
    return rng.normal(size=(24, columns)).astype(dtype), rng.normal(size=N_ROWS).astype(dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
@pytest.mark.parametrize(("columns", "padding"), [(7, 0), (2, 5)])
def test_the_backbone_reproduces_tabicl(oracle, path, dtype, tolerance, columns, padding):
    x, y = sample(columns, dtype)
    expected = theirs(oracle, x, y)
    assert expected.std() > 0.3
    found = ours(as_regressor(read_checkpoint(path)), x, y, padding)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def test_a_wrong_grouping_is_noticed(oracle, path):
    x, y = sample(7, np.float32)
    found = ours(as_regressor(read_checkpoint(path)), x, y, group_offsets=(0, 1, 3))
    assert np.abs(found - theirs(oracle, x, y)).max() > 0.01


def test_the_regressor_gives_the_mean_of_tabicls_quantiles(oracle, path):
    x, y = sample(3, np.float64)
    x, y = (x - x[:N_ROWS].mean(axis=0)) / x[:N_ROWS].std(axis=0), (y - y.mean()) / y.std()
    expected = 3 + 100 * theirs(oracle, x, y).mean(axis=1)
    single, several = (
        TabICLRegressor(path, n).fit(5 * x[:N_ROWS] + 1, 3 + 100 * y).predict(5 * x[N_ROWS:] + 1)
        for n in (1, 2)
    )
    np.testing.assert_allclose(single, expected, atol=1e-3)
    assert 1e-3 < np.abs(several - single).max() < 20


@pytest.mark.parametrize(
    ("part", "name", "value", "message"),
    [
        ("config", "row_rope_interleaved", True, "row_rope_interleaved=True"),
        ("config", "row_rope_base", 10_000, "does not follow from row_rope_base"),
        ("config", "novelty", 1, "unknown settings: novelty"),
        (
            "state_dict",
            "icl_predictor.ln.weight",
            None,
            "1 missing tensors, such as icl_predictor.ln.weight",
        ),
        ("state_dict", "icl_predictor.ln.bias", np.zeros(512), "1 unused tensors"),
        ("state_dict", "icl_predictor.ln.weight", np.zeros(1), "1 misshapen"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(path, part, name, value, message):
    checkpoint = read_checkpoint(path)
    checkpoint[part] = {
        k: x for k, x in (checkpoint[part] | {name: value}).items() if x is not None
    }
    with pytest.raises(ValueError, match=message):
        as_regressor(checkpoint)


def test_only_tensors_are_loaded_and_views_keep_their_strides(tmp_path):
    view = torch.arange(24.0).reshape(4, 6).T[1:, 1::2]
    torch.save({"view": view}, tmp_path / "view.ckpt")
    np.testing.assert_array_equal(read_checkpoint(tmp_path / "view.ckpt")["view"], view)
    torch.save({"when": datetime.date(2020, 1, 1)}, tmp_path / "object.ckpt")
    with pytest.raises(ValueError, match=r"datetime\.date, and only tensors"):
        read_checkpoint(tmp_path / "object.ckpt")


def test_a_paper_run_starts_from_the_checkpoint_or_its_port(oracle, path, tmp_path, capsys):
    port(path, output := tmp_path / "start.safetensors")
    assert "new: 3 tensors" in capsys.readouterr().out
    paper = read_config(PretrainingConfig, "paper")
    direct, ported = (
        PretrainingTask(replace(paper, init=str(p))).init(None) for p in (path, output)
    )
    np.testing.assert_equal(direct, ported)
    np.testing.assert_array_equal(
        direct["backbone.cls_tokens"], oracle.state_dict()["row_interactor.cls_tokens"]
    )
    assert not direct["backbone.head.output.kernel"].any()
    table, roles, _ = confounded()
    with pytest.raises(Refusal, match="never trained"):
        ProximalFM(output).fit(table, **roles)


def test_an_unreachable_checkpoint_stops_the_run_with_both_ways_out(monkeypatch):
    def offline(*_):
        raise FileNotFoundError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(ValueError, match=r"Could not fetch .* --init FILE.ckpt, or --init scratch"):
        PretrainingTask(read_config(PretrainingConfig, "paper")).init(None)


def test_the_learners_run_on_a_checkpoint(tmp_path):
    blocks = dict.fromkeys(["col_num_blocks", "row_num_blocks", "icl_num_blocks"], 1)
    settings = SETTINGS | blocks | {"embed_dim": 32, "col_num_inds": 4, "num_quantiles": 9}
    torch.manual_seed(0)
    state = TabICL(**settings, zero_init=False).state_dict()
    torch.save({"config": settings, "state_dict": state}, tiny := tmp_path / "tiny.ckpt")
    table, roles, _ = confounded(80)
    x, regressor = table[roles["covariates"]], TabICLRegressor(tiny)
    model = TLearner("tabicl", checkpoint=tiny).fit(table, **roles)
    study, queries = model.study_, model.read_queries_(x)
    control, treated = (
        regressor.fit(study.covariates[arm], study.outcome[arm]).predict(queries)
        for arm in (~study.treatment, study.treatment)
    )
    np.testing.assert_allclose(model.predict(x), (treated - control) * study.effect_unit)
    assert np.ptp(PLearner("tabicl", rank=8, checkpoint=tiny).fit(table, **roles).predict(x)) > 0


def test_a_learner_without_weights_is_not_run(tmp_path):
    table, roles, _ = confounded(80)
    with pytest.raises(Refusal, match=r"model_unavailable.*absent\.ckpt"):
        TLearner("tabicl", checkpoint=tmp_path / "absent.ckpt").fit(table, **roles)
    lazy = PLearner("tabicl", rank=8, checkpoint=tmp_path / "absent.ckpt").fit(table, **roles)
    with pytest.raises(Refusal, match="model_unavailable") as caught:
        lazy.predict(table)
    assert caught.value.result.ate is None
