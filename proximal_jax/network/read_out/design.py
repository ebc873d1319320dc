"""From a table's rows to its regressors. Nothing here is learned, so it needs no gradient."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from proximal_jax.network.read_out.algebra import solve_positive
from proximal_jax.network.read_out.basis import Basis, Columns, Curves, Expansion, Nuisances, Row
from proximal_jax.network.read_out.layout import BENDS, PROXY_CURVES, Layout
from proximal_jax.network.read_out.ridge import fit_ridge

NUISANCE_PRIOR = 0.2
"""The covariates explain less of the treatment and the proxies than of the outcome."""
_EVIDENCE_STEPS = 3
_INDEX_PENALTY = 10.0


class Sample(NamedTuple):
    """One standardised table, with zeros for padding."""

    covariates: Columns
    treatment_proxies: Columns
    outcome_proxies: Columns
    treatment: Bool[Array, " rows"]
    outcome: Row
    n_rows: Int[Array, ""]
    n_columns: Int[Array, " 3"]

    @property
    def is_row(self) -> Bool[Array, " rows"]:
        return jnp.arange(len(self.outcome)) < self.n_rows

    @property
    def shares(self) -> Row:
        return self.is_row / self.n_rows


def _regress(
    features: Columns, blocks: list[Columns], sample: Sample, layout: Layout
) -> list[Float[Array, "targets features"]]:
    """Each block's coefficients, under a prior that its own evidence sets."""
    leading, gram = slice(len(features)), features @ features.T
    typical = NUISANCE_PRIOR * layout.typical_prior(sample.n_columns)[leading]

    def fit(targets: Columns) -> Float[Array, "targets features"]:
        cross = features @ targets.T
        moments = jnp.block([[gram, cross], [cross.T, targets @ targets.T]])

        def step(prior: Array, _: None) -> tuple[Array, Array]:
            ridge = fit_ridge(moments, prior, sample.n_rows)
            power = ridge.power(jnp.eye(len(targets)))
            same_family = layout.same_family[leading, leading]
            return ridge.next_prior(power, typical, same_family), ridge.coefficients

        return jax.lax.scan(step, typical, length=_EVIDENCE_STEPS)[1][-1].T

    return [*map(fit, blocks)]


def _direction(columns: Columns, regressors: Columns, target: Row, sample: Sample) -> Array:
    """The leading regressors' slopes, scaled so that they give `columns` an index of variance 1."""
    weighted = regressors * sample.is_row
    gram = weighted @ regressors.T + _INDEX_PENALTY * jnp.eye(len(regressors))
    slopes = solve_positive(gram, weighted @ target[:, None]).solution[: len(columns), 0]
    return slopes * jax.lax.rsqrt((slopes @ columns) ** 2 @ sample.shares + 1e-9)


def design(sample: Sample, layout: Layout) -> tuple[Basis, Columns]:
    """The basis, and each row's features in the layout's order followed by its outcome."""
    x, shares, is_row = sample.covariates, sample.shares, sample.is_row
    is_real = layout.is_real(sample.n_columns)
    expansion, blocks = Expansion.fit(x, shares), (sample.treatment_proxies, sample.outcome_proxies)
    expanded, share = expansion(x) * is_row, sample.treatment @ shares
    arm = (sample.treatment - share) * is_row
    of_arm, of_outcome, of_proxies = _regress(
        expanded, [arm[None], sample.outcome[None], jnp.vstack(blocks)], sample, layout
    )
    coefficients = jnp.vstack([of_arm.at[0, 0].add(share), of_outcome])
    nuisances = Nuisances.of(expanded, coefficients)
    surprise, residual = (
        sample.treatment - nuisances.propensity,
        sample.outcome - nuisances.mean_outcome,
    )
    centred = jnp.split(jnp.vstack(blocks) - of_proxies @ expanded, 2)

    directions = jnp.stack(
        [
            _direction(x, x, arm, sample),
            _direction(x, x, sample.outcome, sample),
            _direction(x, jnp.vstack([2 * surprise * x, surprise, *centred]), residual, sample),
        ]
    )
    bends, score_means = Curves.fit(directions @ x, shares, BENDS), nuisances.scores @ shares
    basis = Basis(expansion, coefficients, directions, bends, score_means[:, None])
    features, _ = basis(x)

    def of_block(block: Columns, centred: Columns) -> Columns:
        """Products with one index of the block let its slope vary, at the cost of few features."""
        direction = _direction(centred, jnp.vstack([centred, 2 * surprise]), residual, sample)
        index = jnp.clip(direction @ centred * is_row, -4, 4)[None]
        return jnp.vstack(
            [
                block,
                Curves.fit(block, shares, PROXY_CURVES)(block),
                surprise * centred,
                Curves.fit(index, shares, PROXY_CURVES)(index),
                index * nuisances.level,
                index * expansion.curves.held(x),
            ]
        )

    parts = [
        features[layout.part("baseline")],
        surprise * features,
        *map(of_block, blocks, centred),
    ]
    return basis, jnp.vstack([jnp.vstack(parts) * is_real[:, None], sample.outcome]) * is_row
