"""What the router says of one brief. Effects are in the brief's units."""

from typing import Any, NamedTuple

from jaxtyping import Float

Array = Any
"""JAX's in training and NumPy's in an answer, which must not wait for JAX to load."""


class Particles(NamedTuple):
    """Scored hypotheses, each of a mechanism and of the effect under it."""

    log_scores: Float[Array, "*batch particles"]
    log_mechanisms: Float[Array, "*batch particles mechanisms"]
    effects: Float[Array, "*batch particles"]
    scales: Float[Array, "*batch particles"]


class Change(NamedTuple):
    """Whether the mechanism changes, along which column, at what cut and in what way."""

    logit: Float[Array, "*batch"]
    log_columns: Float[Array, "*batch columns"]
    cuts: Float[Array, "*batch columns"]
    log_kinds: Float[Array, "*batch columns kinds"]


class Verdict(NamedTuple):
    risks: Float[Array, "*batch experts"]
    """Each expert's expected error, in standard errors of the reference."""
    weights: Float[Array, "*batch experts"]
    compiled: Float[Array, "*batch"]
    gate: Float[Array, "*batch"]
    correction: Float[Array, "*batch"]
    """After the gate."""
    spread: Float[Array, "*batch"]
    """The root mean squared error of the final estimate, if the particles are right."""
    mechanisms: Float[Array, "*batch mechanisms"]
    particles: Particles
    change: Change

    @property
    def estimate(self) -> Float[Array, "*batch"]:
        return self.compiled + self.correction
