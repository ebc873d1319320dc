from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.flatten_util import ravel_pytree

from proximal_jax.layers import tiling
from proximal_jax.layers.parameters import parameters_of, with_parameters
from proximal_jax.network.backbone import ArmEncoder, CellEmbedding, Table
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.model import abstract_network, pack_columns

CONFIG = NetworkConfig(
    16, 2, 2, 2, 4, 2, 2, 2, context_blocks=2, context_heads=2, softmax_hidden=4, bins=9
)
RNG = np.random.default_rng(0)
PARAMETERS = {
    name: np.float32(
        RNG.normal(size=x.shape) * (x.shape[0] ** -0.5 if x.ndim == 2 else 0.3)
        + name.endswith("scale")
    )
    for name, x in parameters_of(abstract_network(CONFIG)).items()
}
VALUES, QUERIES = np.float32(RNG.normal(size=(20, 7))), np.float32(RNG.normal(size=(5, 3)))
TREATMENT, OUTCOME = RNG.random(20) < 0.5, np.float32(RNG.normal(size=20))


def forward(network, table, queries):
    return network.decode(network.encode(table, queries.shape[-1]), queries).logits


def logits(
    values=VALUES,
    treatment=TREATMENT,
    outcome=OUTCOME,
    queries=QUERIES,
    n_columns=(3, 2, 2),
    **options,
):
    network = with_parameters(abstract_network(CONFIG, **options), PARAMETERS)
    table = Table(
        values[None], treatment[None], outcome[None], np.array([20]), np.array([n_columns])
    )
    return np.asarray(jax.jit(forward)(network, table, queries[None])[0])


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_arms_have_their_own_slopes_only_in_the_treatment_aware_encoder():
    table = Table(VALUES[None], TREATMENT[None], OUTCOME[None], np.array([20]), None)
    arm = TREATMENT.astype(int)
    for treatment_aware in (True, False):
        encoder = ArmEncoder(4, treatment_aware=treatment_aware, rngs=nnx.Rngs(0))
        slope = encoder.slope[...][arm * treatment_aware]
        assert_same(encoder(table)[0], slope * OUTCOME[:, None] + encoder.intercept[...][arm])


def test_the_paper_size_has_the_parameters_of_table_c1():
    sizes = {name: x.size for name, x in parameters_of(abstract_network(NetworkConfig())).items()}
    assert sum(sizes.values()) == 29_572_672
    assert (
        sum(n for name, n in sizes.items() if name.startswith(("backbone.cell", "backbone.column")))
        == 875_632
    )


@pytest.mark.parametrize("filler", [0.0, 1e9, np.nan])
def test_padding_changes_nothing(filler):
    def pad(x, *amounts):
        return np.pad(x, [(0, amount) for amount in amounts], constant_values=filler)

    padded = logits(
        pad(VALUES, 12, 4), np.pad(TREATMENT, (0, 12)), pad(OUTCOME, 12), pad(QUERIES, 0, 2)
    )
    assert_same(padded, logits())


def test_packing_moves_padding_to_the_end():
    blocks = tuple(jnp.array([[row]]) for row in ([1, 0, 0], [2, 3], [4, 0]))
    np.testing.assert_array_equal(
        pack_columns(blocks, jnp.array([[1, 2, 1]])), [[[1, 2, 3, 4, 0, 0, 0]]]
    )


def test_a_query_sees_neither_proxies_nor_other_queries():
    with_proxies = np.hstack([QUERIES, 50 * QUERIES[:, :2]])
    assert_same(logits(queries=with_proxies), logits())
    changed = logits(queries=np.vstack([QUERIES[:2], 9 + QUERIES[2:]]))
    assert_same(changed[:2], logits()[:2])
    assert np.abs(changed[2:] - logits()[2:]).max() > 0.01


def test_without_covariates_every_query_gets_the_same_answer():
    found = logits(n_columns=(0, 4, 3))
    assert np.isfinite(found).all()
    assert_same(found, np.broadcast_to(found[0], found.shape))


def test_row_order_and_units_do_not_matter():
    order = np.random.default_rng(1).permutation(20)
    found = logits(3 * VALUES[order] + 5, TREATMENT[order], 9 * OUTCOME[order] - 2, 3 * QUERIES + 5)
    assert_same(found, logits())


def test_a_role_reaches_a_cell_only_through_its_embedding():
    cells = CellEmbedding(replace(CONFIG, group_offsets=(0, 0, 0)), rngs=nnx.Rngs(0))
    before, after = (cells(VALUES[None], jnp.array([n]))[0] for n in ([3, 2, 2], [3, 1, 3]))
    assert_same(np.delete(after - before, 4, axis=0), 0)
    assert_same((after - before)[4, 0], cells.roles[2] - cells.roles[1])


def test_the_arms_are_told_apart():
    assert np.abs(logits(treatment=~TREATMENT) - logits()).max() > 0.01


def test_bfloat16_is_close_to_float32():
    assert 0 < np.abs(logits(precision="bfloat16") - logits()).max() < 0.15 * logits().std()


def test_inference_memory_is_linear_in_the_rows():
    def scratch(n):
        table = Table(
            np.zeros((1, n, 7), "f"),
            np.zeros((1, n), bool),
            np.zeros((1, n), "f"),
            np.array([n]),
            np.array([[3, 2, 2]]),
        )
        network = with_parameters(abstract_network(CONFIG), PARAMETERS)
        return (
            jax.jit(forward)
            .lower(network, table, QUERIES[None])
            .compile()
            .memory_analysis()
            .temp_size_in_bytes
        )

    assert scratch(32_768) < 4.5 * scratch(8192)


@pytest.mark.accelerator
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_tiled_and_accelerator_arithmetic_give_the_same_gradient(precision, monkeypatch):
    table = Table(
        VALUES[None], TREATMENT[None], OUTCOME[None], np.array([17]), np.array([[3, 2, 1]])
    )

    def gradient(precision):
        def loss(parameters):
            network = with_parameters(abstract_network(CONFIG, precision), parameters)
            return jnp.sin(forward(network, table, QUERIES[None])).sum()

        return ravel_pytree(jax.jit(jax.grad(loss))(PARAMETERS))[0]

    expected = gradient("float32")
    monkeypatch.setattr(tiling, "_CPU_TILE", 700)
    if precision == "bfloat16" and jax.default_backend() == "cpu":
        monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    error = np.linalg.norm(gradient(precision) - expected) / np.linalg.norm(expected)
    assert error < {"float32": 1e-4, "bfloat16": 0.15}[precision]
