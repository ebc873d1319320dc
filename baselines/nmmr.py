"""Neural maximum moment restriction, of Kompa and others (appendix D.1.3)."""

from collections.abc import Iterator, Sequence
from itertools import product

import jax
import numpy as np
from scipy.special import softmax

from baselines import kernels
from baselines.base import Baseline, Mask, Vector, check_choice, held_out_rows, in_chunks
from baselines.kernel_bridge import INTEGRATIONS
from baselines.neural_bridge import STEPS_PER_CALL, Batches, Bridge, moment_forms
from proximal_jax.compilation import private_cache
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study

_QUERY_CHUNK = 16


class NMMR(Baseline):
    """A perceptron as the outcome bridge, chosen on held-out rows and then refitted on all.

    Args:
        statistic: "V" keeps the kernel's diagonal in the loss, and "U" drops it.
        bandwidth: The kernel's length scale: "fixed" at 1, or the "median" distance.
        integration: As for `KPV`, with `neighbours` rows in a conditional average.
            Both can be changed after a fit.
        budget: How many of the combinations of width, depth and learning rate are tried.
        epochs: The candidate lengths of training, all read off one run.
        max_rows: Memory grows with the square of the held-out rows.
    """

    method = "nmmr"

    def __init__(
        self,
        *,
        statistic: str = "V",
        bandwidth: str = "fixed",
        integration: str = "conditional",
        neighbours: int = 512,
        widths: Sequence[int] = (16, 32, 64),
        depths: Sequence[int] = (2, 4, 6),
        learning_rates: Sequence[float] = (1e-3, 5e-3),
        budget: int = 10,
        epochs: Sequence[int] = (25, 50, 75, 100),
        weight_decay: float = 1e-4,
        batch_size: int = 256,
        validation_fraction: float = 0.2,
        max_rows: int = 50_000,
        random_state: int | None = 0,
    ) -> None:
        self.statistic = statistic
        self.bandwidth = bandwidth
        self.integration = integration
        self.neighbours = neighbours
        self.widths = widths
        self.depths = depths
        self.learning_rates = learning_rates
        self.budget = budget
        self.epochs = epochs
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.max_rows = max_rows
        self.random_state = random_state

    def _batches(self, rows: Mask, epochs: int, rng: np.random.Generator) -> Iterator[Batches]:
        shuffled = rng.permuted(np.tile(np.flatnonzero(rows), (epochs, 1)), axis=1)
        padding = ((0, 0), (0, -shuffled.shape[1] % self.batch_size))
        steps = np.pad(shuffled, padding, constant_values=-1).reshape(-1, self.batch_size)
        for real in in_chunks(steps, STEPS_PER_CALL):
            chunk = np.pad(real, ((0, STEPS_PER_CALL - len(real)), (0, 0)), constant_values=-1)
            inputs, outcome, conditions = (
                jax.device_put(x[chunk].astype(np.float32))
                for x in (self.inputs_, self.study_.outcome, self.conditions_)
            )
            forms = moment_forms(conditions, chunk >= 0, self.statistic == "U")
            yield Batches(inputs, outcome, forms, len(real))

    def _bridge(self, setting: tuple[int, int, float], rng: np.random.Generator) -> Bridge:
        width, depth, rate = setting
        return Bridge((self.inputs_.shape[1], *[width] * depth), rate, self.weight_decay, rng)

    def _tune(self, rng: np.random.Generator) -> tuple[tuple[int, int, float], int]:
        grid = list(product(self.widths, self.depths, self.learning_rates))
        settings = [grid[index] for index in rng.permutation(len(grid))[: self.budget]]
        bridges = [self._bridge(setting, rng) for setting in settings]
        held_out = held_out_rows(self.study_.treatment, self.validation_fraction, rng)
        conditions = self.conditions_[held_out]
        kernel = np.exp(-kernels.squared_distances(conditions, conditions, 1.0))
        np.fill_diagonal(kernel, self.statistic == "V")
        losses, done = {}, 0
        for epochs in sorted(set(self.epochs)):
            # The candidates see the same batches, whose kernels are then computed only once.
            for batches in self._batches(~held_out, epochs - done, rng):
                for bridge in bridges:
                    bridge.train(batches)
            done = epochs
            for setting, bridge in zip(settings, bridges, strict=True):
                residuals = self.study_.outcome[held_out] - bridge(self.inputs_[held_out])
                losses[setting, epochs] = np.nan_to_num(residuals @ kernel @ residuals, nan=np.inf)
        return min(losses, key=losses.__getitem__)

    @private_cache()
    def _learn(self, study: Study) -> Vector:
        check_choice("statistic", self.statistic, ("U", "V"))
        check_choice("bandwidth", self.bandwidth, ("fixed", "median"))
        rng = np.random.default_rng(self.random_state)
        self.inputs_ = np.column_stack([study.treatment, study.outcome_proxies, study.covariates])
        conditions = np.column_stack([study.treatment, study.treatment_proxies, study.covariates])
        width = kernels.bandwidth(conditions) if self.bandwidth == "median" else np.sqrt(2)
        self.conditions_ = conditions / width
        with self.tuning_:
            self.setting_, self.epochs_ = self._tune(rng)
        self.bridge_ = self._bridge(self.setting_, rng)
        for batches in self._batches(np.ones(study.n_rows, bool), self.epochs_, rng):
            self.bridge_.train(batches)
        return self._contrast(study.outcome_proxies, study.covariates)

    def _contrast(self, proxies: Matrix, covariates: Matrix) -> Vector:
        control, treated = (
            self.bridge_(np.column_stack([np.full(len(proxies), arm), proxies, covariates]))
            for arm in (0.0, 1.0)
        )
        return treated - control

    @private_cache()
    def _effects(self, covariates: Matrix) -> Vector:
        check_choice("integration", self.integration, INTEGRATIONS)
        context, proxies = self.study_.covariates, self.study_.outcome_proxies
        widths, effects = kernels.column_bandwidths(context), []
        for queries in in_chunks(covariates, _QUERY_CHUNK):
            if self.integration == "conditional":
                distances = kernels.squared_distances(queries, context, widths)
                rows, distances = kernels.nearest(distances, self.neighbours)
            else:
                rows = np.tile(np.arange(len(context)), (len(queries), 1))
                distances = np.zeros(rows.shape)
            contrasts = self._contrast(proxies[rows.ravel()], queries.repeat(rows.shape[1], axis=0))
            effects.append(np.sum(softmax(-distances, 1) * contrasts.reshape(rows.shape), axis=1))
        return np.concatenate(effects)
