from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from baselines import tabicl
from experiments import ablate
from experiments.ablations.comparison import compare
from experiments.ablations.variants import SHIPPED, apply_variant, named_configs
from experiments.configuration import read_config
from experiments.pretraining.banks import mechanism_bank
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.task import PretrainingTask
from experiments.training.devices import data_mesh
from prior import FamilyWeights, laws, sample_episode
from prior.episode import Dimensions
from prior.paper import model as paper
from prior.paper import wiring

SMOKE = read_config(PretrainingConfig, "smoke")
BASE = replace(SMOKE, prior=replace(SMOKE.prior, families=FamilyWeights(1.0, 1.0)))
KEY = jax.random.key(0)


def traced(function, *arguments):
    program = jax.make_jaxpr(function)(*arguments)
    return str(program), repr(program.consts)


def objective(config):
    task, batch = PretrainingTask(config), jax.tree.map(lambda x: x[None], mechanism_bank(BASE)[0])
    return traced(task.loss, task.abstract_parameters(), batch, 0)


def targets(config):
    shape = config.episodes.buckets[0]
    return traced(lambda key: sample_episode(key, SMOKE.prior, shape), KEY)


def graph(config):
    sizes, shares = Dimensions(*np.array([3, 2, 2, 2])), wiring.Shares(*np.full((4, 7), 0.5))

    def draw(key):
        return (
            laws.sample_dimensions(key, config.prior),
            wiring.sample_wiring(key, sizes, shares, config.prior),
            paper._sample_classes(key, 0.5, sizes, config.prior),
        )

    return traced(draw, KEY)


CHANGES = {
    objective: ["plain_loss", "no_roles", "shared_encoder", "no_grouping", "no_mean_penalty"],
    targets: ["few_replicates", "many_replicates", "ite_targets"],
    graph: [
        "no_dimension_heuristic",
        "no_categorical_completeness",
        "no_confounding_control",
        "no_edge_subsampling",
    ],
}


@pytest.mark.parametrize("program", CHANGES)
def test_each_variant_changes_the_program_that_it_is_meant_to(program):
    base = replace(BASE, episodes=replace(BASE.episodes, replicates=4))
    before = program(base)
    assert program(replace(base, steps=3)) == before
    for name in CHANGES[program]:
        assert program(apply_variant(base, name)) != before, name


@pytest.mark.parametrize("name", sorted({*SHIPPED}.difference(*CHANGES.values(), ["scratch_init"])))
def test_the_other_variants_are_valid_for_the_default_base(name):
    assert [*named_configs(read_config(PretrainingConfig, "small"), [name])] == ["base", name]


def test_two_variants_change_where_training_starts(monkeypatch):
    monkeypatch.setattr(tabicl, "read_checkpoint", lambda _: "not a checkpoint")
    ported = apply_variant(SMOKE, "tabicl_init")
    with pytest.raises(ValueError, match="A TabICL checkpoint must hold"):
        PretrainingTask(ported).init(KEY)
    assert apply_variant(ported, "scratch_init") == SMOKE


@pytest.mark.parametrize(
    ("names", "text", "message"),
    [
        (["absent"], "", "No variant 'absent'"),
        (["scratch_init"], "", "changes nothing"),
        (["no_edge_subsampling"], "", "changes nothing"),  # That family has no weight here.
        (["no_bridge"], "", "changes nothing"),  # Nor is there a read-out.
        (["no_roles", "no_roles"], "", "different names"),
        ([], "", "one or more variants"),
        (["mine.toml"], "seed = 5", "changes nothing"),
        (["mine.toml"], "network.widht = 4", "widht"),
    ],
)
def test_a_useless_or_mistaken_variant_is_refused(names, text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        named_configs(SMOKE, names)


def test_pairing_finds_a_small_change_and_only_a_real_one():
    rng = np.random.default_rng(0)
    base = rng.uniform(0.1, 2, (8, 12))
    wobble = 0.001 * np.add.outer(np.resize([1, -1], 8), np.resize([1, -1], 12))
    names = ["crps", "npehe", "ate_error", "variance", "squared_error", "coverage_90"]
    grids = {"base": base, "worse": base + 0.01, "same": base + wobble}
    rows = compare(
        {v: dict.fromkeys(names, x) | {"target_variance": 0 * x} for v, x in grids.items()}
    )
    # Two sides and two variants: four times the chance of 12, or 8, equal signs.
    assert (rows["worse"]["Change"], rows["worse"]["p over episodes"]) == ("+0.0100", "<0.001")
    assert rows["worse"]["p over seeds"] == f"{4 / 2**8:.3f}"
    assert rows["same"]["p over episodes"] == rows["same"]["p over seeds"] == "1.000"


def test_the_command_scores_every_run_on_the_same_episodes(tmp_path, monkeypatch, capsys, request):
    """Weights depend on the seed alone here, so a variant of the targets must tie exactly."""
    started, reached = [], [5]

    def train(task, config, mesh, folder):
        started.append((folder.parent.name, config.seed, config.episodes.replicates))
        rng, shapes = np.random.default_rng(config.seed), task.abstract_parameters()
        values = {name: np.float32(rng.normal(0, 0.3, x.shape)) for name, x in shapes.items()}
        return reached[0], SimpleNamespace(parameters=values)

    monkeypatch.setattr(ablate, "train", train)
    monkeypatch.setattr(ablate, "start_devices", lambda *_: data_mesh(jax.devices("cpu")[:1]))
    request.addfinalizer(lambda: jax.config.update("jax_disable_most_optimizations", False))
    options = {"base": "smoke", "seeds": (3, 4), "episodes": 12, "workdir": str(tmp_path)}
    ablate.ablate(("ite_targets",), **options)
    assert "Stopped at step 5" in capsys.readouterr().out
    assert not (tmp_path / "table.md").exists()
    reached[0] = SMOKE.steps
    ablate.ablate(("ite_targets",), **options)
    assert started[1:] == [
        ("base", 3, 8),
        ("base", 4, 8),
        ("ite_targets", 3, 1),
        ("ite_targets", 4, 1),
    ]
    assert "+0.0000 to +0.0000" in (tmp_path / "table.md").read_text()
