"""Turn a mechanism's outputs into columns: categorise, clamp, standardise (B.2.4)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Key

from prior import laws
from prior.config import PaperFamilyConfig
from prior.episode import Block
from prior.moments import Moments

Classes = Int[Array, " columns"]
"""Number of categories in each column; `NUMERIC` for a column that is not categorised."""
NUMERIC = 0
_MEAN_CLASSES = 10
_CLAMP_SDS = 4.0


def sample_classes(
    key: Key[Array, ""], share: Float[Array, ""], size: int, config: PaperFamilyConfig
) -> Classes:
    key_kind, key_count = jax.random.split(key)
    count = jnp.round(_MEAN_CLASSES * jax.random.exponential(key_count, (size,)))
    count = jnp.clip(count, 2, config.max_categories).astype(jnp.int32)
    return jnp.where(jax.random.bernoulli(key_kind, share, (size,)), count, NUMERIC)


def cover_confounders(
    key: Key[Array, ""],
    free: Classes,
    n_proxies: Int[Array, ""],
    confounders: Classes,
    n_confounders: Int[Array, ""],
    config: PaperFamilyConfig,
) -> Classes:
    """Reserve for each confounder a proxy that is numeric or has more categories than it."""
    key_kind, key_count, key_order = jax.random.split(key, 3)
    size, most = len(free), config.max_categories
    extra = 1 + (_MEAN_CLASSES * jax.random.exponential(key_count, (size,))).astype(jnp.int32)
    mirrors = jax.random.bernoulli(key_kind, config.categorical_cover, (size,))
    mirrors &= (confounders != NUMERIC) & (confounders < most)
    reserved = jnp.where(mirrors, jnp.minimum(confounders + extra, most), NUMERIC)
    classes = jnp.where(laws.leading(n_confounders, size), reserved, free)
    return classes[laws.random_ranks(key_order, laws.leading(n_proxies, size))]


def dominates(proxy: Float[Array, " columns"], confounder: Float[Array, " columns"]) -> Array:
    """Whether each confounder has its own proxy of at least as many levels (table B.4)."""
    return (jnp.sort(proxy) >= jnp.sort(confounder)).all()


class Categories(NamedTuple):
    thresholds: Float[Array, "columns classes"]
    labels: Float[Array, "columns classes"]
    is_categorical: Bool[Array, " columns"]

    def apply(self, raw: Block) -> Block:
        def recode() -> Block:
            value = jnp.broadcast_to(self.labels[:, :1], raw.shape)
            for code in range(1, self.labels.shape[1]):
                is_above = raw > self.thresholds[:, code - 1, None]
                value = jnp.where(is_above, self.labels[:, code, None], value)
            return jnp.where(self.is_categorical[:, None], value, raw)

        return jax.lax.cond(self.is_categorical.any(), recode, lambda: raw)


class Corruption(NamedTuple):
    categories: Categories
    low: Float[Array, "columns 1"]
    high: Float[Array, "columns 1"]
    moments: Moments
    levels: Float[Array, " columns"]
    """Distinct values: infinite for a numeric column, and 0 for one that is constant or unused."""

    def apply(self, raw: Block) -> Block:
        clamped = jnp.clip(self.categories.apply(raw), self.low, self.high)
        return jnp.where(self.levels[:, None] > 0, self.moments.standardise(clamped), 0.0)


def _fit_categories(
    key: Key[Array, ""], raw: Block, classes: Classes, most: int
) -> tuple[Categories, Classes]:
    """Cut each column at its values in random rows. Also returns the classes that occur."""
    key_rows, key_order, key_shuffle, key_reverse = jax.random.split(key, 4)
    size, n_rows = raw.shape
    cuts = jnp.take_along_axis(raw, laws.integer(key_rows, 0, n_rows - 1, (size, most)), axis=1)
    cuts = jnp.sort(jnp.where(laws.leading(classes[:, None] - 1, most), cuts, jnp.inf))
    # A cut is a sample value, so its class is empty only if it repeats or lies past the largest.
    previous = jnp.pad(cuts[:, :-1], ((0, 0), (1, 0)), constant_values=-jnp.inf)
    present = (cuts > previous) & (raw.max(axis=1, keepdims=True) > previous)

    shuffled = jax.random.bernoulli(key_shuffle, 0.7, (size, 1))
    labels = jnp.where(shuffled, laws.random_ranks(key_order, present), jnp.arange(most))
    is_reversed = jax.random.bernoulli(key_reverse, 0.5, (size, 1))
    labels = jnp.where(is_reversed, classes[:, None] - 1 - labels, labels)
    return Categories(cuts, labels.astype(raw.dtype), classes != NUMERIC), present.sum(axis=1)


def fit_corruption(
    key: Key[Array, ""],
    raw: Block,
    n_columns: Int[Array, ""],
    classes: Classes,
    clamp: Bool[Array, ""],
    config: PaperFamilyConfig,
) -> Corruption:
    """Fix thresholds, clamps and scales on the calibration sample `raw`."""
    categories, occurring = _fit_categories(key, raw, classes, config.max_categories)
    coded = categories.apply(raw)
    inliers = Moments.of(coded, where=jnp.abs(Moments.of(coded).standardise(coded)) <= _CLAMP_SDS)
    reach = jnp.where(clamp, _CLAMP_SDS * inliers.sd, jnp.inf)
    low, high = inliers.mean - reach, inliers.mean + reach
    clamped = jnp.clip(coded, low, high)
    is_used = laws.leading(n_columns, len(raw)) & (clamped.max(axis=1) > clamped.min(axis=1))
    levels = jnp.where(categories.is_categorical, occurring, jnp.inf)
    return Corruption(categories, low, high, Moments.of(clamped), jnp.where(is_used, levels, 0.0))
