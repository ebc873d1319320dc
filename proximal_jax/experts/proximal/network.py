"""The ProximalFM network as an expert, for a table of any size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from proximal_jax.contract.status import Objection, Status
from proximal_jax.experts.proximal import reduction
from proximal_jax.experts.regression import Regression, Vector
from proximal_jax.network.inference import PaddedNetwork, query_chunks
from proximal_jax.network.posterior import Posterior
from proximal_jax.network.records import Context
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study
from proximal_jax.weights.store import Card, Weights

MAX_DIRECT_ANSWERS = 2**17
"""Past so many, asking every block about every row would take time quadratic in the rows."""


_VIEWS = ((1, 1), (-1, 1), (1, -1), (-1, -1))
"""Signs of the treatment and the outcome. Blocks take turns, so the network's quirks cancel."""


def _encode(
    network: PaddedNetwork, table: Study, rows: np.ndarray, turn: int
) -> tuple[Context, int]:
    """A block's encoding, and the sign that its effects then have."""
    arm, direction = _VIEWS[turn % len(_VIEWS)]
    blocks = [x[rows] for x in (table.covariates, table.treatment_proxies, table.outcome_proxies)]
    treatment, outcome = table.treatment[rows] == (arm > 0), direction * table.outcome[rows]
    return network.encode(blocks, treatment, outcome), arm * direction


@dataclass(frozen=True)
class _Blocks:
    """Encoded blocks of rows, which answer together."""

    network: PaddedNetwork
    contexts: list[tuple[Context, int]]

    def __call__(self, inputs: Matrix) -> Posterior:
        parts = [
            self.network.posterior(block, inputs).scaled(sign) for block, sign in self.contexts
        ]
        mean = np.mean([part.mean for part in parts], axis=0)
        sd = np.sqrt(np.mean([part.sd**2 for part in parts], axis=0))
        shape = replace(parts[0], masses=np.mean([part.masses for part in parts], axis=0))
        # Blocks share the prior's error, so their average is no surer than one of them.
        return shape.with_moments(mean, sd)

    def moments(self, inputs: Matrix) -> tuple[Vector, Vector]:
        mean, sd = np.hstack([(part.mean, part.sd) for part in map(self, query_chunks(inputs))])
        return mean, sd


class _Smoothed:
    """A regression of the rows' posterior means and spreads on some of their columns."""

    def __init__(self, x: Matrix, mean: Vector, sd: Vector, *, is_averaging: bool) -> None:
        self.low, self.high = x.min(axis=0), x.max(axis=0)
        regression = Regression(x, max_terms=24)
        self.mean = regression.fit(mean)[0]
        # Unless the aim is to average it away, what the regression misses is error.
        misfit = 0.0 if is_averaging else mean - self.mean(x)
        self.log_sd = regression.fit(np.log(np.hypot(sd, misfit)))[0]

    def __call__(self, x: Matrix) -> Posterior:
        x = np.clip(x, self.low, self.high)
        return Posterior.normal(self.mean(x), np.exp(self.log_sd(x)))


def find_objection(study: Study, card: Card) -> Objection | None:
    """Tables on which the network could only be wrong. A read-out moves the bins with it."""
    gap = abs(study.outcome[study.treatment].mean() - study.outcome[~study.treatment].mean())
    if not card.network.has_read_out and gap > 0.9 * card.network.effect_range:
        return Objection(
            Status.UNSUPPORTED,
            f"The arms differ by {gap:.1f} standard deviations of the outcome, and the network "
            f"can only express effects of up to {card.network.effect_range:g}.",
            "Check the outcome for errors, or put it on a log scale.",
        )
    return None


OVERFLOW = Objection(
    Status.UNSUPPORTED,
    "The network's 32-bit arithmetic failed on this table.",
    "Leave out columns that nearly repeat others, or use the default estimator.",
)


class NetworkExpert:
    """Encodes the study once. Effects are in the study's units."""

    def __init__(self, study: Study, weights: Weights, *, few_queries: bool = False) -> None:
        self._scores: reduction.CovariateScores | None = None
        self.is_average_only = study.modifiers is not None and not study.modifiers.size
        self.reductions: tuple[str, ...] = ()
        capacity = weights.card.capacity
        network = PaddedNetwork(
            weights.card.network,
            weights.parameters,
            capacity.covariates,
            n_proxies=capacity.proxies,
            few_queries=few_queries,
        )
        table = self._narrow(study, capacity.covariates, capacity.proxies)
        hands = reduction.deal_rows(table.treatment, capacity.rows)
        if len(hands) > 1:
            self.reductions += (
                f"The {study.n_rows:,} rows were dealt into {len(hands)} blocks of at most "
                f"{capacity.rows:,}, whose estimates are averaged. Small effects are shrunk, and "
                "intervals are as wide, as with one block.",
            )
        contexts = (_encode(network, table, rows, turn) for turn, rows in enumerate(hands))
        inputs = self._inputs(study.covariates)
        is_direct = len(hands) * study.n_rows <= MAX_DIRECT_ANSWERS
        if is_direct:
            self._answer: _Blocks | _Smoothed = _Blocks(network, [*contexts])
            mean, sd = self._answer.moments(inputs)
        else:
            mean, sd = np.empty((2, study.n_rows))
            for rows, context in zip(hands, contexts, strict=True):
                mean[rows], sd[rows] = _Blocks(network, [context]).moments(inputs[rows])
        self.row_effects = mean

        if study.modifiers is not None:
            self._scores = None
            self._answer = _Smoothed(study.modifiers, mean, sd, is_averaging=True)
            self.reductions += (
                "The rows' effects were regressed on the modifiers, to average over the other "
                "covariates. Posteriors are normal approximations.",
            )
        elif not is_direct:
            self._answer = _Smoothed(inputs, mean, sd, is_averaging=False)
            self.reductions += (
                "Each block estimated its own rows' effects, and a regression joins them. "
                "Posteriors are normal approximations.",
            )

    def _narrow(self, study: Study, covariates: int, proxies: int) -> Study:
        if (count := study.covariates.shape[1]) > covariates:
            study, self._scores = reduction.reduce_covariates(study, covariates)
            kept = dict.fromkeys(study.features["covariates"][i].column for i in self._scores.kept)
            passed = [*self._scores.scores, *(f"the effect modifier {name}" for name in kept)]
            self.reductions += (
                f"The {count} coded covariates were regressed out of the outcome and the proxies. "
                f"In their place the network gets {', '.join(passed) or 'nothing'}.",
            )
        if max(study.treatment_proxies.shape[1], study.outcome_proxies.shape[1]) > proxies:
            study = reduction.reduce_proxies(study, proxies)
            self.reductions += (
                f"Proxy blocks of over {proxies} columns were replaced by their leading "
                "canonical variates.",
            )
        return study

    def _inputs(self, queries: Matrix) -> Matrix:
        return queries if self._scores is None else self._scores(queries)

    def posteriors(self, queries: Matrix) -> Iterator[Posterior]:
        """The queries' posteriors a chunk at a time, so that memory does not grow with them."""
        return (self._answer(self._inputs(chunk)) for chunk in query_chunks(queries))
