"""The router's network (sections 4.3, 4.4 and 4.6 of the CWFM paper), for one brief."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from proximal_jax.layers.blocks import Linear, Perceptron
from proximal_jax.layers.norm import LayerNorm
from proximal_jax.layers.parameters import Parameters, with_parameters
from proximal_jax.router.learned.brief import (
    CLASSES,
    CLUES,
    COLUMNS,
    EXPERTS,
    FACTS,
    KINDS,
    MECHANISMS,
    ROLES,
    Brief,
)
from proximal_jax.router.learned.config import RouterConfig
from proximal_jax.router.learned.encoder import CellEncoder
from proximal_jax.router.learned.verdict import Change, Particles, Verdict

State = Float[Array, " width"]
Columns = Float[Array, "columns cell_width"]
_TYPICAL_FACTS = np.array([4.6, 2.0, 0, 0, 0, 0, 0], np.float32)
_TESTIMONY = 5 * len(EXPERTS) + 3
_EXCLUDED = -1e9


def _testimony(brief: Brief) -> Float[Array, " testimony"]:
    """The experts' estimates, standard errors and fits, on scales that no table can blow up."""
    effects, errors, misfits, is_suitable, _ = opinions = brief.opinions
    effect, unit, misfit = map(opinions.of_reference, opinions[:3])
    rows = jnp.exp(brief.facts[FACTS.index("log_rows")])
    each = [
        jnp.arcsinh((effects - effect) / unit),
        jnp.arcsinh(effects / errors),
        jnp.log(errors / unit).clip(-1, 2),
        jnp.log1p(rows * jnp.log(misfits / misfits.min()) / 2),
        jnp.arcsinh(rows * jnp.log(misfits / misfit) / 4),
    ]
    shared = jnp.array([effect, jnp.log(unit) + 2, jnp.log(misfit) + 1])
    return jnp.append(jnp.stack(each) * is_suitable, jnp.arcsinh(shared))


class RegimeDecoder(nnx.Module):
    def __init__(self, config: RouterConfig, *, rngs: nnx.Rngs) -> None:
        width = config.width // 2
        self.context = Linear(config.width, width, gain=0.3, rngs=rngs)
        self.column = Perceptron(config.cell_width + 3 * len(CLUES), width, width, rngs=rngs)
        self.head = Perceptron(width, width, 2 + len(KINDS), gain=0.3, rngs=rngs)

    def __call__(self, state: State, columns: Columns, brief: Brief) -> Change:
        is_candidate = brief.clues[:, CLUES.index("is_candidate")] > 0
        clues = jnp.arcsinh(brief.clues * np.array([1, 0.1, 0.1, 1, 0.2, 1, 1], np.float32))
        typical = is_candidate @ clues / jnp.maximum(is_candidate.sum(), 1)
        told = jnp.hstack([columns, clues, clues - typical, clues - clues.max(axis=0)])
        found = self.head(self.column(told) + self.context(state))
        logits = jnp.where(is_candidate, 4 * found[:, 0], _EXCLUDED)
        return Change(
            jax.nn.logsumexp(logits),
            jax.nn.log_softmax(logits),
            brief.clues[:, CLUES.index("cut")] + found[:, 1],
            jax.nn.log_softmax(found[:, 2:]),
        )


class RouterNetwork(nnx.Module):
    def __init__(self, config: RouterConfig, *, rngs: nnx.Rngs) -> None:
        width, self.config = config.width, config
        self.encoder = CellEncoder(config, rngs=rngs) if config.blocks else None
        self.from_cells = Linear(len(ROLES) * config.cell_width, width, gain=0.1, rngs=rngs)
        self.from_facts = Linear(len(CLASSES) + len(FACTS) + len(EXPERTS), width, rngs=rngs)
        self.from_experts = Linear(_TESTIMONY, width, rngs=rngs)
        self.trunk = nnx.List([Perceptron(width, width, width, rngs=rngs) for _ in range(2)])
        self.norm = LayerNorm(width)
        self.risk_head = Linear(width, 2 * len(EXPERTS) + 1, gain=0.3, rngs=rngs)
        self.residual_head = Perceptron(width, width // 2, 2, gain=0.0, rngs=rngs)
        particle_outputs = config.particles * (3 + len(MECHANISMS))
        self.particle_head = Perceptron(width, width // 2, particle_outputs, gain=0.5, rngs=rngs)
        self.regime = RegimeDecoder(config, rngs=rngs)

    def _state(self, brief: Brief, columns: Columns) -> State:
        cells = brief.cells
        members = jax.nn.one_hot(cells.roles, len(ROLES)).T * (np.arange(COLUMNS) < cells.n_columns)
        by_role = (members[..., None] * columns).sum(1) / jnp.maximum(members.sum(1)[:, None], 1)
        query = jax.nn.one_hot(brief.query, len(CLASSES))
        facts = jnp.hstack([query, brief.facts - _TYPICAL_FACTS, brief.opinions.is_suitable])
        state = self.from_cells(by_role.ravel()) + self.from_facts(facts)
        state += self.from_experts(_testimony(brief) * self.config.hears_experts)
        for layer in self.trunk:
            state += layer(state)
        return self.norm(state)

    def _particles(self, state: State, estimate: Array, unit: Array) -> Particles:
        found = self.particle_head(state).reshape(self.config.particles, -1)
        return Particles(
            jax.nn.log_softmax(found[:, 0]),
            jax.nn.log_softmax(2 * found[:, 3:]),
            estimate + unit * found[:, 1],
            unit * (0.1 + jax.nn.softplus(found[:, 2])),
        )

    def __call__(self, brief: Brief) -> Verdict:
        nothing = jnp.zeros((COLUMNS, self.config.cell_width), jnp.float32)
        columns = self.encoder(brief.cells) if self.encoder else nothing
        state, unit = (
            self._state(brief, columns),
            brief.opinions.of_reference(brief.opinions.errors),
        )

        risks, liking, sharpness = jnp.split(
            self.risk_head(state), [len(EXPERTS), 2 * len(EXPERTS)]
        )
        # Experts' errors can cancel, so the best blend is not a function of their risks alone.
        logits = liking - 2 * jax.nn.softplus(sharpness) * risks
        weights = jax.nn.softmax(jnp.where(brief.opinions.is_suitable, logits, _EXCLUDED))
        compiled = jnp.sum(weights * brief.opinions.effects)

        opening, direction = self.residual_head(state)
        gate = jax.nn.sigmoid(opening)
        correction = gate * jnp.tanh(direction) * unit
        estimate = jax.lax.stop_gradient(compiled + correction)
        particles = self._particles(state, estimate, unit)
        scores = jnp.exp(particles.log_scores)
        squares = particles.scales**2 + (particles.effects - estimate) ** 2
        return Verdict(
            jnp.exp(risks),
            weights,
            compiled,
            gate,
            correction,
            jnp.sqrt(jnp.sum(scores * squares)),
            jnp.sum(scores[:, None] * jnp.exp(particles.log_mechanisms), axis=0),
            particles,
            self.regime(state, columns, brief),
        )


@cache
def abstract_router(config: RouterConfig) -> RouterNetwork:
    return nnx.eval_shape(lambda: RouterNetwork(config, rngs=nnx.Rngs(0)))


def judge(config: RouterConfig, parameters: Parameters, briefs: Brief) -> Verdict:
    """Of a batch."""
    network = with_parameters(abstract_router(config), parameters)
    return jax.vmap(lambda brief: network(brief))(briefs)
