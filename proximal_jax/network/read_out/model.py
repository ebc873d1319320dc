"""The read-out: solve, let the tuner reset the priors, solve again, and then answer queries."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from proximal_jax.layers.blocks import Linear, Perceptron
from proximal_jax.network.config import ReadOutConfig
from proximal_jax.network.read_out import evidence, solver
from proximal_jax.network.read_out.basis import Columns, Row
from proximal_jax.network.read_out.design import Sample, design
from proximal_jax.network.read_out.layout import Layout
from proximal_jax.network.read_out.solver import OUTCOME_BRIDGE, Priors, Solution
from proximal_jax.network.read_out.tuner import State, Tuner
from proximal_jax.network.records import Fit

_LOCAL_MEASURES, _PLAIN_HINTS, RESIDUAL_HINTS = 11, 3, 3
_MOST_KNOB, _MOST_LOG_SCALE = 7.0, 3.0


class Estimate(NamedTuple):
    centre: Row
    scale: Row
    hints: Float[Array, "rows hints"]
    """For the transformer."""


def _bounded(x: Array, limit: float) -> Array:
    return limit * jnp.tanh(x / limit)


class ReadOut(nnx.Module):
    """Every learned output starts at zero, which leaves a classical empirical Bayes estimator."""

    def __init__(self, config: ReadOutConfig, *, rngs: nnx.Rngs) -> None:
        self.config, width = config, config.width
        self.n_hints = width + _PLAIN_HINTS
        self.tuner = Tuner(width, rngs=rngs)
        self.knobs = Linear(width, solver.KNOBS, gain=0.0, rngs=rngs)
        self.gates = Linear(width, 2, gain=0.0, rngs=rngs)
        self.combinations = Linear(2 * width, len(OUTCOME_BRIDGE), gain=0.0, rngs=rngs)
        self.local = Perceptron(2 * width + _LOCAL_MEASURES, 2 * width, width, rngs=rngs)
        self.outputs = Linear(width, 5, gain=0.0, rngs=rngs)

    def _rounds(self, gram: Array, sample: Sample, layout: Layout) -> tuple[State, Solution]:
        problem = solver.pose(gram, sample.n_rows, sample.n_columns, layout)
        averages = layout.averages(problem.is_real)

        def one_round(
            carry: tuple[State, Priors], _: None
        ) -> tuple[tuple[State, Priors], Solution]:
            state, priors = carry
            knobs = _bounded(2 * self.knobs(state.features), _MOST_KNOB)
            solution = solver.solve(problem, priors, knobs, layout)
            if not self.config.bridge:
                solution = solution._replace(biases=jnp.zeros_like(solution.biases))
            state = self.tuner(state, evidence.of_solution(solution, problem, layout), averages)
            return (state, solution.next_priors(problem, layout)), solution

        start = (self.tuner.start(sample, layout), problem.typical)
        (state, _), solutions = jax.lax.scan(one_round, start, length=self.config.rounds)
        return state, jax.tree.map(lambda part: part[-1], solutions)

    def fit(self, sample: Sample) -> tuple[Fit, Float[Array, "rows residual_hints"]]:
        """Also gives what the regression leaves of each row, for the transformer to search."""
        layout = Layout(len(sample.covariates), len(sample.outcome_proxies))
        basis, columns = design(sample, layout)
        state, solution = self._rounds(columns @ columns.T, sample, layout)

        effect, coefficients = layout.part("effect"), solution.of_outcome.coefficients[:, 0]
        keep, correct = 1 + self.gates(state.features[effect]).T / 2
        weights = jnp.array(OUTCOME_BRIDGE) + self.combinations(state.table) / 2
        skew, lean = evidence.asymmetries(sample)
        fit = Fit(
            basis,
            effect=keep * coefficients[effect],
            bias=correct * (solution.biases @ weights),
            covariance=solution.noise_sd**2 * solution.of_outcome.covariance[effect, effect],
            level_variance=solution.level_variance,
            signs=jnp.stack([solution.confounding, jnp.tanh(skew), jnp.tanh(3 * lean)]),
            summary=state.table,
        )
        given, of_proxies = jnp.split(coefficients, [effect.stop])
        fitted = (solution.change @ of_proxies).at[: effect.stop].add(given) @ columns
        residual, surprise = (
            (sample.outcome - fitted) / solution.noise_sd,
            2 * columns[effect.start],
        )
        return fit, jnp.stack([residual, surprise, residual * surprise], axis=1)

    def __call__(self, fit: Fit, x: Columns) -> Estimate:
        features, nuisances = fit.basis(x)
        level = fit.effect[0] - fit.bias[0]
        shape, tilt = fit.effect[1:] @ features[1:], fit.bias[1:] @ features[1:]
        variance = jnp.maximum(jnp.sum(features * (fit.covariance @ features), axis=0), 1e-6)
        sd, (confounding, skew, lean) = jnp.sqrt(variance + fit.level_variance), fit.signs
        direction = jnp.tanh(level / sd)
        measures = [
            jnp.log(variance) / 2 + 2,
            jnp.log(sd) + 2,
            jnp.arcsinh(jnp.abs(level) / sd),
            jnp.arcsinh((shape / sd) ** 2) / 2,
            jnp.arcsinh(direction * shape / sd),
            jnp.arcsinh(confounding * tilt / sd),
            direction * confounding,
            jnp.arcsinh(nuisances.mean_outcome * skew),
            jnp.arcsinh(nuisances.mean_outcome**2),
            nuisances.lean * lean,
            nuisances.lean**2,
        ]
        summary = jnp.broadcast_to(fit.summary, (len(sd), len(fit.summary)))
        hidden = self.local(jnp.hstack([summary, jnp.stack(measures, axis=1)]))
        *gains, log_scale = self.outputs(hidden).T / 2
        terms = (level, -fit.bias[0], shape, -tilt)
        centre = level + shape - tilt + sum(g * x for g, x in zip(gains, terms, strict=True))
        plain = jnp.stack([jnp.arcsinh(centre / sd), nuisances.lean, nuisances.level], axis=1)
        scale = sd * jnp.exp(_bounded(log_scale, _MOST_LOG_SCALE))
        return Estimate(centre, scale, jnp.hstack([jnp.tanh(hidden), plain]))
