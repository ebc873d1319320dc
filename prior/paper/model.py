"""Algorithm 1: draw a model, fix its statistics, then simulate from it.

All variables live in one table of equal blocks, and one loop fills the blocks in causal order,
so the mechanism is compiled once for a whole pass. The wide re-encoding of the confounders takes
several blocks; each reruns the same mechanism for its own outputs, and unused ones are skipped.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Key

from prior import laws
from prior.config import PriorConfig
from prior.episode import Block, Dimensions, InputShares, NoiseKeys, Units
from prior.moments import Moments
from prior.paper import corruption, wiring
from prior.paper.mechanism import Mechanism, Style, run_mechanism, sample_mechanism, sample_style
from prior.paper.wiring import U_AUG, A, U, W, X, Y, Z

_CAUSAL_ORDER = (X, U, U_AUG, Z, W, A, Y)
_EFFECT_ANCESTORS = (U, U_AUG, W, Y)

Table = Float[Array, "blocks columns rows"]


class Node(NamedTuple):
    """What fills one block of the table. A model holds these stacked."""

    mechanism: Mechanism
    n_columns: Int[Array, ""]
    classes: corruption.Classes
    clamp: Bool[Array, ""]
    key: Key[Array, ""]


class Statistics(NamedTuple):
    """What the calibration sample fixes for one node."""

    layers: Moments
    corruption: corruption.Corruption


def _block(mechanism: int, config: PriorConfig) -> int:
    return wiring.block_owners(config).index(mechanism)


def _blank_table(n_rows: int, config: PriorConfig) -> Table:
    return jnp.zeros((len(wiring.block_owners(config)), config.block_size, n_rows))


def _propagate(
    keys: NoiseKeys,
    table: Table,
    mechanisms: Sequence[int],
    nodes: Node,
    style: Style,
    statistics: Statistics | None,
    config: PriorConfig,
) -> tuple[Table, Statistics]:
    """Fill the blocks of `mechanisms`. Without `statistics`, measure them on these rows."""
    owners = np.array(wiring.block_owners(config))
    key_u, key_aug = jax.random.split(keys.confounders)
    noise_keys = jnp.stack([key_u, key_aug, keys.covariates, *keys[2:]])[owners]

    def fill(block: Array, table: Table) -> tuple[Block, Statistics]:
        node, fixed = jax.tree.map(lambda stacked: stacked[block], (nodes, statistics))
        raw, layers = run_mechanism(
            noise_keys[block],
            node.mechanism,
            style,
            table.reshape(-1, table.shape[-1]),
            fixed and fixed.layers,
            config.paper,
        )
        if fixed is None:
            fit = partial(corruption.fit_corruption, node.key, raw, config=config.paper)
            fixed = Statistics(layers, fit(node.n_columns, node.classes, node.clamp))
        return fixed.corruption.apply(raw), fixed

    blocks = np.concatenate([np.flatnonzero(owners == mechanism) for mechanism in mechanisms])
    is_used = nodes.n_columns[blocks] > 0
    order = jnp.asarray(blocks)[jnp.argsort(~is_used)]

    def step(index: Array, state: tuple[Table, Statistics]) -> tuple[Table, Statistics]:
        table, fixed = state
        values, measured = fill(order[index], table)
        if statistics is None:
            fixed = jax.tree.map(lambda old, new: old.at[order[index]].set(new), fixed, measured)
        return table.at[order[index]].set(values), fixed

    start = statistics or jax.tree.map(
        lambda leaf: jnp.zeros((len(owners), *leaf.shape), leaf.dtype),
        jax.eval_shape(fill, order[0], table)[1],
    )
    return jax.lax.fori_loop(0, is_used.sum(), step, (table, start))


def _sample_classes(
    key: Key[Array, ""], share: Float[Array, ""], dimensions: Dimensions, config: PriorConfig
) -> Int[Array, "7 columns"]:
    key_free, key_cover = jax.random.split(key)
    draw = partial(corruption.sample_classes, size=config.block_size, config=config.paper)
    is_feature = np.isin(np.arange(7), [U, X, Z, W])
    classes = jax.vmap(draw)(jax.random.split(key_free, 7), share * is_feature)
    if not config.paper.categorical_completeness:
        return classes
    cover = partial(
        corruption.cover_confounders,
        confounders=classes[U],
        n_confounders=dimensions.confounders,
        config=config.paper,
    )
    proxies, n_proxies = np.array([Z, W]), jnp.array(dimensions[2:])
    covering = jax.vmap(cover)(jax.random.split(key_cover), classes[proxies], n_proxies)
    return classes.at[proxies].set(covering)


def _sample_nodes(
    key: Key[Array, ""],
    style: Style,
    graph: wiring.Wiring,
    classes: Int[Array, "7 columns"],
    config: PriorConfig,
) -> Node:
    key_mechanisms, key_corruption = jax.random.split(key)
    size, aug_blocks = config.block_size, wiring.aug_blocks(config)
    draw = partial(
        sample_mechanism, style=style, max_outputs=aug_blocks * size, config=config.paper
    )
    mechanisms = jax.vmap(draw)(jax.random.split(key_mechanisms, 7), *graph)

    owners = np.array(wiring.block_owners(config))
    part = np.arange(len(owners)) - np.searchsorted(owners, owners)
    outputs = mechanisms.outputs.reshape(7, aug_blocks, size)[owners, part]
    return Node(
        mechanism=jax.tree.map(lambda leaf: leaf[owners], mechanisms)._replace(outputs=outputs),
        n_columns=jnp.clip(graph.n_outputs[owners] - part * size, 0, size),
        classes=classes[owners],
        clamp=jnp.asarray(owners < A),
        key=jax.random.split(key_corruption, len(owners)),
    )


def _is_identified(levels: Float[Array, "blocks columns"], config: PriorConfig) -> Array:
    """Line 23 of Algorithm 1, after constant columns are gone."""
    hidden, *proxies = (levels[_block(mechanism, config)] for mechanism in (U, Z, W))
    checks = [block.any() for block in (hidden, *proxies)]
    if config.dimension_heuristic:
        checks += [jnp.count_nonzero(proxy) >= jnp.count_nonzero(hidden) for proxy in proxies]
        if config.paper.categorical_completeness:
            checks += [corruption.dominates(proxy, hidden) for proxy in proxies]
    return jnp.stack(checks).all()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PaperModel:
    nodes: Node
    style: Style
    statistics: Statistics
    valid: Bool[Array, ""]
    propensity_scale: Float[Array, ""]
    propensity_shift: Float[Array, ""]
    heterogeneity: Float[Array, ""]
    config: PriorConfig = field(metadata={"static": True})

    def _is_kept(self, mechanism: int) -> Bool[Array, " columns"]:
        return self.statistics.corruption.levels[_block(mechanism, self.config)] > 0

    @property
    def dimensions(self) -> Dimensions:
        return Dimensions(*(self._is_kept(mechanism).sum() for mechanism in (X, U, Z, W)))

    @property
    def input_shares(self) -> InputShares:
        """As shares of the input columns."""
        inputs, block = self.nodes.mechanism, partial(_block, config=self.config)
        is_read = laws.leading(inputs.n_parents[:, None], inputs.parents.shape[1])
        is_hidden = is_read & (inputs.parents < block(X) * self.config.block_size)
        hidden, noise = (
            is_hidden.sum(axis=1) / inputs.n_inputs,
            1 - inputs.n_parents / inputs.n_inputs,
        )
        return InputShares(hidden[block(A)], hidden[block(Y)], noise[block(Z)], noise[block(W)])

    def _run(self, keys: NoiseKeys, table: Table, mechanisms: Sequence[int]) -> Table:
        model = (self.nodes, self.style, self.statistics, self.config)
        return _propagate(keys, table, mechanisms, *model)[0]

    def _remix(self, key: Key[Array, ""], table: Table) -> Float[Array, "2 rows"]:
        """Equation 30, in units of the two raw outcomes' pooled standard deviation."""
        block = _block(Y, self.config)
        mean, sd = (moment[block, :2] for moment in self.statistics.corruption.moments)
        unit = jnp.sqrt(jnp.mean(sd**2))
        centred = table[block, :2] * sd / unit
        excess = (1 - self.heterogeneity) * (centred[1] - centred[0])
        alpha = jax.random.uniform(jax.random.fold_in(key, 2), excess.shape)
        return centred + (mean - mean[0]) / unit + jnp.stack([alpha, alpha - 1]) * excess

    def simulate(self, keys: NoiseKeys, n_rows: int) -> Units:
        table = self._run(keys, _blank_table(n_rows, self.config), _CAUSAL_ORDER)
        covariates, confounders, treatment_proxies, outcome_proxies = (
            table[_block(mechanism, self.config)][jnp.argsort(~self._is_kept(mechanism))]
            for mechanism in (X, U, Z, W)
        )
        logit = self.propensity_scale * table[_block(A, self.config), 0] + self.propensity_shift
        return Units(
            covariates,
            confounders,
            treatment_proxies,
            outcome_proxies,
            propensity=laws.propensity(logit, self.config),
            outcomes=self._remix(keys.outcomes, table),
        )

    def effects(self, keys: NoiseKeys, covariates: Block) -> Float[Array, " rows"]:
        unpacked = covariates[laws.ranks(~self._is_kept(X))]
        table = _blank_table(covariates.shape[1], self.config)
        table = table.at[_block(X, self.config)].set(unpacked)
        untreated, treated = self._remix(keys.outcomes, self._run(keys, table, _EFFECT_ANCESTORS))
        return treated - untreated


def sample_model(key: Key[Array, ""], config: PriorConfig) -> PaperModel:
    """Draw dimensions and dials once, then mechanisms until they are valid or attempts run out."""
    keys = iter(jax.random.split(key, 8))
    dimensions = laws.sample_dimensions(next(keys), config)
    style = sample_style(next(keys), config.paper)
    shares = wiring.sample_shares(next(keys))
    categorical_share = 1 - jax.random.uniform(next(keys)) ** (1 / 3)  # Beta(1, 3)
    dials = {
        "propensity_scale": 0.1 + laws.log_scaled_normal(next(keys), 0.5, 3),
        "propensity_shift": laws.between(next(keys), -2.5, 2.5),
        "heterogeneity": jax.random.uniform(next(keys)),
    }
    key_attempts = next(keys)

    @jax.jit  # Traced once, for both its shapes and the loop.
    def attempt(number: Array) -> PaperModel:
        key_graph, key_classes, key_nodes, key_rows = jax.random.split(
            jax.random.fold_in(key_attempts, number), 4
        )
        graph = wiring.sample_wiring(key_graph, dimensions, shares, config)
        classes = _sample_classes(key_classes, categorical_share, dimensions, config)
        nodes = _sample_nodes(key_nodes, style, graph, classes, config)
        blank = _blank_table(config.calibration_rows, config)
        table, statistics = _propagate(
            NoiseKeys.split(key_rows), blank, _CAUSAL_ORDER, nodes, style, None, config
        )
        levels = statistics.corruption.levels
        is_finite = [jnp.isfinite(part).all() for part in (table, statistics.corruption.moments.sd)]
        keeps_covariates = levels[_block(X, config)].any() | (dimensions.covariates == 0)
        valid = jnp.stack([*is_finite, keeps_covariates, _is_identified(levels, config)]).all()
        return PaperModel(nodes, style, statistics, valid, config=config, **dials)

    nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(attempt, jnp.int32(0)))
    return jax.lax.while_loop(
        lambda state: ~state[1].valid & (state[0] < config.paper.max_attempts),
        lambda state: (state[0] + 1, attempt(state[0])),
        (jnp.int32(0), nothing),
    )[1]
