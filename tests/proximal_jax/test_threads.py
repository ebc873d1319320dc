from threadpoolctl import threadpool_info, threadpool_limits

from proximal_jax.threads import one_blas_pool


def counts():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


def test_only_scipys_own_pool_is_limited_and_only_for_a_while():
    with threadpool_limits(2):
        before = counts()
        with one_blas_pool():
            assert counts() == {
                path: 1 if "scipy.libs" in path else n for path, n in before.items()
            }
        assert counts() == before
