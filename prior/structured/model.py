"""The structural equations of the structured family.

The paper's family is barely confounded, so a network trained on it alone learns little about
using proxies. Here every dependence is a unit-variance random function times a dial, which sets
confounding, proxy reliability and effect heterogeneity directly.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Key

from prior import laws
from prior.config import PriorConfig
from prior.episode import Block, Dimensions, InputShares, NoiseKeys, Units
from prior.moments import Moments
from prior.structured.functions import (
    Basis,
    Marginals,
    roughened,
    sample_basis,
    sample_coefficients,
    sample_marginals,
)


class Dials(NamedTuple):
    """Standard deviations of the terms of the treatment logit and the outcomes."""

    treatment_shift: Float[Array, ""]
    covariates_on_treatment: Float[Array, ""]
    confounders_on_treatment: Float[Array, ""]
    proxies_on_treatment: Float[Array, ""]
    covariates_on_outcome: Float[Array, ""]
    confounders_on_outcome: Float[Array, ""]
    proxies_on_outcome: Float[Array, ""]
    outcome_noise: Float[Array, ""]
    mean_effect: Float[Array, ""]
    covariates_on_effect: Float[Array, ""]
    confounders_on_effect: Float[Array, ""]
    covariates_on_confounders: Float[Array, ""]


def _sample_dials(key: Key[Array, ""]) -> Dials:
    # Lowest value, highest value, chance of not being zero, and whether the sign is random.
    ranges = {
        "treatment_shift": (0.0, 1.3, 0.8, True),
        "covariates_on_treatment": (0.0, 1.3, 0.9, False),
        "confounders_on_treatment": (0.1, 2.0, 0.93, False),
        "proxies_on_treatment": (0.0, 0.8, 0.35, False),
        "covariates_on_outcome": (0.1, 1.6, 0.95, False),
        "confounders_on_outcome": (0.1, 2.2, 0.95, True),
        "proxies_on_outcome": (0.0, 1.0, 0.35, False),
        "outcome_noise": (0.2, 1.7, 1.0, False),
        "mean_effect": (0.0, 2.5, 0.93, True),
        "covariates_on_effect": (0.0, 1.8, 0.85, False),
        "confounders_on_effect": (0.0, 0.8, 0.5, True),
        "covariates_on_confounders": (0.0, 1.0, 0.65, False),
    }
    low, high, chance, signed = jnp.array([ranges[name] for name in Dials._fields]).T
    size, present, sign = jax.random.uniform(key, (3, len(ranges)))
    value = (low + size * (high - low)) * (present < chance)
    dials = Dials(*jnp.where((signed > 0) & (sign < 0.5), -value, value))
    # Real effects are more often small than large.
    return dials._replace(mean_effect=dials.mean_effect * jnp.abs(dials.mean_effect) / 2.5)


class Channel(NamedTuple):
    """How a block of proxies measures the confounders."""

    loadings: Float[Array, "columns features"]
    reliability: Float[Array, "columns 1"]
    offsets: Float[Array, "columns features"]
    offset_scale: Float[Array, "columns 1"]
    marginals: Marginals
    direct_edge: Float[Array, "1 columns"]


def _sample_channel(
    key: Key[Array, ""],
    n_columns: Int[Array, ""],
    quality: Float[Array, ""],
    covariates: Basis,
    confounders: Basis,
) -> Channel:
    keys = iter(jax.random.split(key, 7))
    size = len(covariates.is_real)
    is_real = laws.leading(n_columns, size)
    loadings = sample_coefficients(next(keys), confounders, size, sparse=False)
    # Proxies that each add a new view of the confounders, or that overlap at random.
    linear = jnp.where(is_real[:, None], loadings[:, :size], 0.0)
    q, r = jnp.linalg.qr(linear)  # On its own, q would favour one sign in its first row.
    distinct = q * jnp.sign(jnp.diag(r)) * confounders.is_real * jnp.linalg.norm(linear)
    distinct /= jnp.sqrt(confounders.is_real.sum())
    linear = jnp.where(jax.random.bernoulli(next(keys)), distinct, linear)
    block_jitter, column_jitter, offset = jax.random.normal(next(keys), (3, size, 1))
    return Channel(
        loadings=loadings.at[:, :size].set(linear),
        reliability=jax.nn.sigmoid(quality + 0.4 * block_jitter[0] + 0.4 * column_jitter),
        offsets=sample_coefficients(next(keys), covariates, size),
        offset_scale=offset * jnp.maximum(laws.between(next(keys), -0.3, 0.8), 0.0),
        marginals=sample_marginals(next(keys), size),
        direct_edge=jax.random.normal(next(keys), (1, size)) * is_real,
    )


class Complications(NamedTuple):
    """Each has no effect at zero."""

    modulators: Float[Array, "2 features"]
    """Functions of the covariates that scale the confounders' part in the logit and the outcome."""
    modulation: Float[Array, "2 1"]
    rule: Float[Array, ""]
    """The jump in the logit where the treatment proxies' score passes `cut_off`."""
    cut_off: Float[Array, ""]


def _sample_complications(
    key: Key[Array, ""], covariates: Basis, *, is_modulated: Array, has_rule: Array
) -> Complications:
    keys = iter(jax.random.split(key, 4))
    return Complications(
        modulators=sample_coefficients(next(keys), covariates, 2),
        modulation=is_modulated * jnp.maximum(laws.between(next(keys), -0.3, 0.9, (2, 1)), 0.0),
        rule=has_rule * laws.between(next(keys), 0.5, 4.0),
        cut_off=laws.between(next(keys), -0.8, 0.8),
    )


def _where(condition: Array, chosen: Basis, otherwise: Basis) -> Basis:
    return jax.tree.map(partial(jnp.where, condition), chosen, otherwise)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class StructuredModel:
    dimensions: Dimensions
    dials: Dials
    covariate_mixing: Float[Array, "columns columns"]
    covariate_marginals: Marginals
    covariate_basis: Basis
    confounder_means: Float[Array, "columns features"]
    confounder_marginals: Marginals
    confounder_basis: Basis
    treatment_channel: Channel
    outcome_channel: Channel
    covariate_terms: Float[Array, "3 features"]
    """Coefficients of the covariates' part in the logit, the outcome and the effect."""
    confounder_terms: Float[Array, "3 features"]
    outcome_noise_marginal: Marginals
    outcome_marginal: Marginals
    complications: Complications
    moments: dict[str, Moments]
    config: PriorConfig = field(metadata={"static": True})

    @property
    def valid(self) -> Bool[Array, ""]:
        return jnp.array(True)

    @property
    def input_shares(self) -> InputShares:
        """As shares of the variance, were the terms independent and without complications."""
        d = Dials(*(dial**2 for dial in self.dials))
        logit = d.covariates_on_treatment + d.confounders_on_treatment + d.proxies_on_treatment
        outcome = d.covariates_on_outcome + d.confounders_on_outcome + d.proxies_on_outcome
        channels = (self.treatment_channel, self.outcome_channel)
        noise = (
            1 - channel.reliability[:, 0].mean(where=laws.leading(count, self.config.block_size))
            for channel, count in zip(channels, self.dimensions[2:], strict=True)
        )
        return InputShares(
            d.confounders_on_treatment / jnp.maximum(logit, 1e-12),
            d.confounders_on_outcome / (outcome + d.outcome_noise),
            *noise,
        )

    def _unit(self, name: str, block: Block) -> Block:
        """Standardise by the calibration sample, which is the first to pass through here."""
        if name not in self.moments:
            self.moments[name] = Moments.of(block)
        return self.moments[name].standardise(block)

    def _columns(self, name: str, latent: Block, marginals: Marginals, count: Array) -> Block:
        shaped = self._unit(name, marginals.apply(self._unit(f"{name} latent", latent)))
        return jnp.where(laws.leading(count, len(latent))[:, None], shaped, 0.0)

    def _features(self, name: str, basis: Basis, block: Block) -> Block:
        return self._unit(f"{name} features", basis.expand(block))

    def _confounder_features(self, key: Key[Array, ""], x: Block) -> tuple[Block, Block]:
        mean = self._unit("U mean", self.confounder_means @ x)
        latent = self.dials.covariates_on_confounders * mean + jax.random.normal(key, mean.shape)
        hidden = self._columns("U", latent, self.confounder_marginals, self.dimensions.confounders)
        return hidden, self._features("U", self.confounder_basis, hidden)

    def _proxies(
        self, name: str, key: Key[Array, ""], channel: Channel, count: Array, x: Block, u: Block
    ) -> tuple[Block, Float[Array, " rows"]]:
        """A block of proxies, and the score through which it acts on treatment or outcome."""
        signal = self._unit(f"{name} signal", channel.loadings @ u)
        latent = (
            jnp.sqrt(channel.reliability) * signal
            + jnp.sqrt(1 - channel.reliability) * jax.random.normal(key, signal.shape)
            + channel.offset_scale * self._unit(f"{name} offset", channel.offsets @ x)
        )
        proxies = self._columns(name, latent, channel.marginals, count)
        return proxies, self._unit(f"{name} edge", channel.direct_edge @ proxies)[0]

    def _downstream(self, keys: NoiseKeys, covariates: Block) -> Units:
        dials, count = self.dials, self.dimensions
        x = self._features("X", self.covariate_basis, covariates)
        hidden, u = self._confounder_features(keys.confounders, x)
        z, z_score = self._proxies(
            "Z", keys.treatment_proxies, self.treatment_channel, count.treatment_proxies, x, u
        )
        w, w_score = self._proxies(
            "W", keys.outcome_proxies, self.outcome_channel, count.outcome_proxies, x, u
        )
        x_logit, x_outcome, x_effect = self._unit("X terms", self.covariate_terms @ x)
        u_logit, u_outcome, u_effect = self._unit("U terms", self.confounder_terms @ u)
        modulators, modulation, rule, cut_off = self.complications
        to_logit, to_outcome = 1 + modulation * jnp.clip(
            self._unit("scales", modulators @ x), -3, 3
        )
        logit = (
            dials.treatment_shift
            + dials.covariates_on_treatment * x_logit
            + dials.confounders_on_treatment * u_logit * to_logit
            + dials.proxies_on_treatment * z_score
            + rule * ((z_score > cut_off) - 0.5)
        )
        noise = self.outcome_noise_marginal.apply(jax.random.normal(keys.outcomes, (1, len(logit))))
        baseline = (
            dials.covariates_on_outcome * x_outcome
            + dials.confounders_on_outcome * u_outcome * to_outcome
            + dials.proxies_on_outcome * w_score
            + dials.outcome_noise * self._unit("Y noise", noise)[0]
        )
        effect = (
            dials.mean_effect
            + dials.covariates_on_effect * x_effect
            + dials.confounders_on_effect * u_effect
        )
        # Each arm takes half of the effect, so that neither label is special.
        latent = jnp.concatenate([baseline - effect / 2, baseline + effect / 2])
        outcomes = self.outcome_marginal.apply(self._unit("Y", latent[None])).reshape(2, -1)
        return Units(covariates, hidden, z, w, laws.propensity(logit, self.config), outcomes)

    def simulate(self, keys: NoiseKeys, n_rows: int) -> Units:
        causes = jax.random.normal(keys.covariates, (self.config.block_size, n_rows))
        latent, count = self.covariate_mixing @ causes, self.dimensions.covariates
        return self._downstream(keys, self._columns("X", latent, self.covariate_marginals, count))

    def effects(self, keys: NoiseKeys, covariates: Block) -> Float[Array, " rows"]:
        # The compiler drops the treatment and its proxies, which the outcomes never read.
        untreated, treated = self._downstream(keys, covariates).outcomes
        return treated - untreated


def sample_model(key: Key[Array, ""], config: PriorConfig) -> StructuredModel:
    keys = iter(jax.random.split(key, 20))
    size = config.block_size
    count = laws.sample_dimensions(next(keys), config)
    x_basis = sample_basis(next(keys), count.covariates, size, chance_linear=0.3)
    u_basis = sample_basis(next(keys), count.confounders, size, chance_linear=0.65)
    key_which, key_rough, key_rest = jax.random.split(jax.random.fold_in(key, 20), 3)
    is_rough, is_curved, is_modulated, has_rule = jax.random.bernoulli(
        key_which, config.structured.complications, (4,)
    )
    x_basis = _where(is_rough, roughened(key_rough, x_basis), x_basis)
    measured, acting = (
        u_basis._replace(nonlinearity=jnp.where(is_curved, share, u_basis.nonlinearity))
        for share in (0.0, 0.7)
    )
    quality = laws.between(next(keys), -2.0, 2.5)  # Reliabilities from about 0.12 to 0.92.
    channels = jax.vmap(_sample_channel, (0, 0, None, None, None))(
        jax.random.split(next(keys)), jnp.array(count[2:]), quality, x_basis, measured
    )
    # Treatment and outcome lean on nearly the same combination, or there would be little bias.
    shared, *own = sample_coefficients(next(keys), acting, 4, sparse=False)
    independence = jax.random.uniform(next(keys)) ** 2
    correlation = jnp.maximum(laws.between(next(keys), -0.3, 0.8), 0.0)
    factors = jax.random.normal(next(keys), (size, size)) * 0.5 ** jnp.arange(size)
    model = StructuredModel(
        dimensions=count,
        dials=_sample_dials(next(keys)),
        covariate_mixing=(1 - correlation) * jnp.eye(size) + correlation * factors,
        covariate_marginals=sample_marginals(next(keys), size),
        covariate_basis=x_basis,
        confounder_means=sample_coefficients(next(keys), x_basis, size),
        confounder_marginals=sample_marginals(next(keys), size),
        confounder_basis=u_basis,
        treatment_channel=jax.tree.map(lambda leaf: leaf[0], channels),
        outcome_channel=jax.tree.map(lambda leaf: leaf[1], channels),
        covariate_terms=sample_coefficients(next(keys), x_basis, 3),
        confounder_terms=shared + independence * jnp.stack(own),
        outcome_noise_marginal=sample_marginals(next(keys), 1, continuous=True),
        outcome_marginal=sample_marginals(next(keys), 1),
        complications=_sample_complications(
            key_rest, x_basis, is_modulated=is_modulated, has_rule=has_rule
        ),
        moments={},
        config=config,
    )
    model.simulate(NoiseKeys.split(next(keys)), config.calibration_rows)  # Fills `moments`.
    return model
