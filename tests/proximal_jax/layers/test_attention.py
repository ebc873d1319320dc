import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.special import softmax

from proximal_jax.layers import attention, blocks, norm, tiling

LENGTHS = np.array([11, 4, 1])


def inputs(dtype=np.float32):
    rng = np.random.default_rng(0)
    return [jnp.asarray(rng.normal(size=(3, 2, n, 8)), dtype) for n in (7, 11, 11)]


def sliced_attention(query, key, value):
    parts = zip(*(np.asarray(x, np.float64) for x in (query, key, value)), LENGTHS, strict=True)
    return np.stack(
        [softmax(q @ k[:, :n].mT / np.sqrt(8), axis=-1) @ v[:, :n] for q, k, v, n in parts]
    )


@pytest.mark.parametrize("budget", [10**6, 320, 100, 1])
def test_every_tiling_equals_attention_to_the_real_keys(monkeypatch, budget):
    def gradient():
        return jax.grad(lambda parts: jnp.sin(attention.attend(*parts, LENGTHS)).sum())(inputs())

    with jax.default_matmul_precision("highest"):
        whole = gradient()
        monkeypatch.setattr(tiling, "_CPU_TILE", budget)
        np.testing.assert_allclose(
            attention.attend(*inputs(), LENGTHS), sliced_attention(*inputs()), atol=1e-5
        )
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), gradient(), whole)


def test_a_gpu_is_asked_for_the_fused_kernel_in_a_form_that_it_accepts(monkeypatch):
    real, calls = jax.nn.dot_product_attention, []

    def recorded(query, key, value, *, implementation, key_value_seq_lengths):
        calls.append(
            (implementation, query.shape[1] % 2, key.shape[1] % 2, key_value_seq_lengths.dtype)
        )
        return real(query, key, value, key_value_seq_lengths=key_value_seq_lengths)

    monkeypatch.setattr(attention, "_has_fused_kernel", lambda: True)
    monkeypatch.setattr(jax.nn, "dot_product_attention", recorded)
    parts = inputs(jnp.bfloat16)
    found = attention.attend(*parts, LENGTHS).astype(np.float32)
    assert calls == [("cudnn", 0, 0, np.int32)]
    np.testing.assert_allclose(found, sliced_attention(*parts), atol=0.03)


@pytest.mark.accelerator
@pytest.mark.skipif(jax.default_backend() != "gpu", reason="There is no GPU.")
@pytest.mark.parametrize(
    ("batch", "queries", "keys", "depth"),
    [(30_000, 34, 34, 16), (60, 128, 2048, 16), (2, 1055, 1055, 64)],
)
def test_the_fused_kernel_equals_plain_attention(batch, queries, keys, depth):
    rng = np.random.default_rng(0)
    parts = [
        jnp.asarray(rng.standard_normal((batch, 8, n, depth), "f"), jnp.bfloat16)
        for n in (queries, keys, keys)
    ]
    lengths = rng.integers(4, keys + 1, batch)

    @jax.jit
    def value_and_gradients(parts):
        attended, pull_back = jax.vjp(lambda *p: attention.attend(*p, lengths), *parts)
        return attended, *pull_back(jnp.cos(attended))

    plain = value_and_gradients([part.astype(np.float32) for part in parts])
    for found, expected in zip(value_and_gradients(parts), plain, strict=True):
        assert jnp.linalg.norm((found - expected).ravel()) < 0.03 * jnp.linalg.norm(
            expected.ravel()
        )


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (norm._normalise, [(5, 6), (6,)]),
        (blocks._gelu, [(9,)]),
        (lambda *parts: attention.attend(*parts, LENGTHS), [(3, 2, n, 8) for n in (7, 11, 11)]),
    ],
)
def test_closed_form_gradients_match_finite_differences(function, shapes):
    rng = np.random.default_rng(0)
    with jax.enable_x64(True):
        check_grads(
            jax.jit(function), [rng.normal(size=shape) for shape in shapes], 1, modes=["rev"]
        )
