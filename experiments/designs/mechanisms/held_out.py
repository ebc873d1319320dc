"""Mechanisms that nothing is tuned, selected or calibrated on. Each has a known outcome bridge."""

from abc import abstractmethod

import numpy as np
from scipy.special import expit

from experiments.designs.mechanisms.columns import bounded, normal, ordinal, skewed
from experiments.designs.mechanisms.mechanism import Mechanism
from experiments.designs.mechanisms.noise import Block, Noise, Values


class Bridged(Mechanism):
    """The outcome is linear in some functions of the confounders, which W estimates without bias.

    Putting those estimates in their place therefore gives an outcome bridge.
    """

    def hidden_terms(self, u: Block) -> tuple[Values, ...]:
        return (self.burden(u, "y"),)

    def estimated_terms(self, x: Block, w: Block) -> tuple[Values, ...]:
        return (self._read_burden(x, w)[0],)

    @abstractmethod
    def response(self, x: Block, arm: int, *terms: Values) -> Values:
        """The mean outcome."""

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        return self.response(x, arm, *self.hidden_terms(u)) + 0.7 * noise.normal()

    def effect(self, x: Block, u: Block) -> Values:
        terms = self.hidden_terms(u)
        return self.response(x, 1, *terms) - self.response(x, 0, *terms)

    def bridge(self, x: Block, w: Block, arm: int) -> Values:
        """h, such that E[h(X, W, a) | X, U] = E[Y(a) | X, U]."""
        return self.response(x, arm, *self.estimated_terms(x, w))

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        hidden = self.between("selection", 0.9, 1.5) * self.burden(u, "a")
        return hidden + 0.3 * np.tanh(z[..., 0]) + 0.4 * self.score(x, "a")

    def _read_burden(self, x: Block, w: Block) -> tuple[Values, float]:
        """An unbiased estimate of the outcome's burden from readings, and its error variance."""
        width, no_confounding = w.shape[-1], np.zeros(self.dimensions.confounders)
        drift = self.readings("w", x, no_confounding, np.zeros(width))
        weights = np.linalg.pinv(self.loadings("w", width)) @ self.burden_weights("y")
        return (w - drift) @ weights, np.sum((weights * self.error_sd("w", width)) ** 2)

    def _pooled(self, unbiased: Block) -> Block:
        """Average the columns that measure the same confounder."""
        measures = np.eye(self.dimensions.confounders)[self.measured(unbiased.shape[-1])]
        return unbiased @ (measures / measures.sum(axis=0))


class VaryingBias(Bridged):
    """The bias of a naive comparison changes with the covariates, in size and in sign."""

    def response(self, x: Block, arm: int, *terms: Values) -> Values:
        exposure = 0.9 + 1.1 * np.tanh(1.5 * self.score(x, "bias"))
        effect = self.between("average", -0.6, 0.6) + 0.8 * np.sin(1.2 * self.score(x, "effect"))
        return 0.5 * self.score(x, "y") + exposure * terms[0] + arm * effect


class HiddenModifier(Bridged):
    """The effect is curved in the confounders, and varies with x mostly through them."""

    def confounders(self, x: Block, noise: Noise) -> Block:
        centre = 1.4 * np.tanh(self.score(x, "u"))[..., None] * self.burden_weights("y")
        return centre + 0.85 * noise.normal(self.dimensions.confounders)

    def hidden_terms(self, u: Block) -> tuple[Values, ...]:
        burden = self.burden(u, "y")
        return burden, burden**2

    def estimated_terms(self, x: Block, w: Block) -> tuple[Values, ...]:
        burden, variance = self._read_burden(x, w)
        return burden, burden**2 - variance

    def response(self, x: Block, arm: int, *terms: Values) -> Values:
        burden, square = terms
        effect = self.between("average", -0.3, 0.9) + 0.7 * burden - 0.2 * square
        return 0.4 * self.score(x, "y") + 0.7 * burden + arm * effect


class Diagnoses(Bridged):
    """Binary conditions that co-occur, seen only through binary tests that sometimes err."""

    def confounders(self, x: Block, noise: Noise) -> Block:
        risk = 0.6 * self.scores(x, "u", self.dimensions.confounders) + 0.8 * noise.normal(1)
        return np.where(noise.bernoulli(expit(risk - 0.3)), 1.0, -1.0)

    def _error_rates(self, name: str, width: int) -> np.ndarray:
        return self.coefficients(f"{name} errors").uniform(0.04, 0.18, (2, width))

    def _tests(self, name: str, u: Block, width: int, noise: Noise) -> Block:
        false_alarm, miss = self._error_rates(name, width)
        chance = np.where(u[..., self.measured(width)] > 0, 1 - miss, false_alarm)
        return noise.bernoulli(chance).astype(float)

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return self._tests("z", u, self.dimensions.treatment_proxies, noise)

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return self._tests("w", u, self.dimensions.outcome_proxies, noise)

    def hidden_terms(self, u: Block) -> tuple[Values, ...]:
        return self.burden(u, "y"), u[..., 0] * u[..., 1:2].sum(axis=-1)

    def estimated_terms(self, x: Block, w: Block) -> tuple[Values, ...]:
        false_alarm, miss = self._error_rates("w", w.shape[-1])
        # Tests err independently, so products of different conditions are unbiased too.
        return self.hidden_terms(self._pooled(2 * (w - false_alarm) / (1 - miss - false_alarm) - 1))

    def response(self, x: Block, arm: int, *terms: Values) -> Values:
        burden, pair = terms
        effect = self.between("average", 0.0, 1.0) + 0.5 * self.score(x, "effect") - 0.2 * burden
        return 0.5 * np.tanh(2 * self.score(x, "y")) - 0.8 * burden + 0.3 * pair + arm * effect


class Exposures(Bridged):
    """Positive doses, seen through multiplicative errors and through counts of varying effort."""

    covariate_kinds = (skewed, normal, ordinal)

    def confounders(self, x: Block, noise: Noise) -> Block:
        width = self.dimensions.confounders
        return np.exp(0.3 * np.tanh(self.scores(x, "u", width))) * noise.gamma(2, width)

    def burden(self, u: Block, name: str) -> Values:
        return super().burden(np.sqrt(2) * (u - 1), name)

    def _effort(self, x: Block, width: int) -> Block:
        return 5 * np.exp(0.5 * np.tanh(self.scores(x, "effort", width)))

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        width = self.dimensions.treatment_proxies
        return u[..., self.measured(width)] * np.exp(0.45 * noise.normal(width))

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        width = self.dimensions.outcome_proxies
        return noise.poisson(self._effort(x, width) * u[..., self.measured(width)])

    def estimated_terms(self, x: Block, w: Block) -> tuple[Values, ...]:
        return self.hidden_terms(self._pooled(w / self._effort(x, w.shape[-1])))

    def response(self, x: Block, arm: int, *terms: Values) -> Values:
        effect = self.between("average", 0.0, 1.0) - 0.5 * np.logaddexp(0, 2 * self.score(x, "t"))
        return 0.5 * self.score(x, "y") + terms[0] + arm * effect


class Steps(Bridged):
    """The effect jumps at thresholds of the covariates, and the confounding has a ripple."""

    covariate_kinds = (bounded, normal, bounded, ordinal)
    reliability = (0.6, 0.9)

    def hidden_terms(self, u: Block) -> tuple[Values, ...]:
        burden = self.burden(u, "y")
        return burden, np.cos(1.3 * burden)

    def estimated_terms(self, x: Block, w: Block) -> tuple[Values, ...]:
        burden, variance = self._read_burden(x, w)
        return burden, np.cos(1.3 * burden) * np.exp(1.3**2 * variance / 2)

    def response(self, x: Block, arm: int, *terms: Values) -> Values:
        burden, ripple = terms
        first = x[..., 0] > self.between("first step", -0.7, 0.2)
        second = x[..., -1] > self.between("second step", 0.3, 0.9)
        effect = self.between("average", -0.8, 0.2) + first * (1.3 - 0.9 * second)
        return 0.7 * (self.score(x, "y") > 0) - burden + 0.5 * ripple + arm * effect


class Redundant(Bridged):
    """Proxies in a block share most of their error, and one of them causes the outcome."""

    reliability = (0.4, 0.7)

    def _repeats(self, name: str, x: Block, u: Block, width: int, noise: Noise) -> Block:
        shared = noise.normal(self.dimensions.confounders)[..., self.measured(width)]
        error = 0.5 * noise.normal(1) + 0.84 * shared + 0.2 * noise.normal(width)
        return self.readings(name, x, u, error)

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return self._repeats("z", x, u, self.dimensions.treatment_proxies, noise)

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return self._repeats("w", x, u, self.dimensions.outcome_proxies, noise)

    def response(self, x: Block, arm: int, *terms: Values) -> Values:
        curve = np.minimum(self.score(x, "effect") ** 2, 4)
        effect = self.between("average", -0.5, 0.5) + 0.4 * x[..., 0] - 0.3 * curve
        return 0.5 * self.score(x, "y") + 0.8 * terms[0] + arm * effect

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        return super().outcome(x, u, w, arm, noise) + 0.5 * w[..., 0]

    def bridge(self, x: Block, w: Block, arm: int) -> Values:
        return super().bridge(x, w, arm) + 0.5 * w[..., 0]
