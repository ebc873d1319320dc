"""Validation mechanisms from economics, education and epidemiology."""

import numpy as np
from scipy.special import expit, ndtr

from experiments.designs.mechanisms import columns
from experiments.designs.mechanisms.columns import binary, bounded, nominal, normal, ordinal, skewed
from experiments.designs.mechanisms.mechanism import Mechanism
from experiments.designs.mechanisms.noise import Block, Noise, Values


class Uplift(Mechanism):
    """Offers go to keen customers. Spending is zero for most, and some are put off by an offer."""

    covariate_kinds = (skewed, binary, nominal, normal, binary)
    reliability = (0.6, 0.9)

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return columns.of_kinds(super().treatment_proxies(x, u, noise), skewed, binary)

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return np.expm1(0.5 * np.maximum(super().outcome_proxies(x, u, noise) + 0.8, 0))

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        intent = self.between("selection", 0.6, 1.2) * self.burden(u, "a")
        return intent + 0.5 * np.tanh(z[..., 0]) + 0.4 * self.score(x, "a") - 0.6

    def _buying(self, x: Block, u: Block, arm: int) -> Values:
        uplift = self.between("uplift", 0.3, 1.0) + 1.3 * np.tanh(self.score(x, "effect"))
        return expit(1.3 * self.burden(u, "y") + (0.3 * self.score(x, "y") + arm * uplift - 0.6))

    def _basket(self, x: Block) -> Values:
        return 40 * np.exp(0.25 * np.tanh(self.score(x, "basket")))

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        return noise.bernoulli(self._buying(x, u, arm)) * self._basket(x) * noise.gamma(6)

    def effect(self, x: Block, u: Block) -> Values:
        return (self._buying(x, u, 1) - self._buying(x, u, 0)) * self._basket(x)


class Education(Mechanism):
    """Able pupils enter a programme that helps poorer ones most. Marks lie between 0 and 100."""

    covariate_kinds = (normal, binary, ordinal, nominal, bounded)
    _LUCK = 0.45

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return columns.of_kinds(super().treatment_proxies(x, u, noise), normal, ordinal, ordinal)

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return np.clip(np.round(70 + 18 * super().outcome_proxies(x, u, noise)), 0, 100)

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        ability = self.between("selection", 0.6, 1.3) * self.burden(u, "a")
        return ability + 0.5 * z[..., 0] + 0.5 * x[..., 0] - 0.4

    def _attainment(self, x: Block, u: Block, arm: int) -> Values:
        gain = self.between("gain", 0.1, 0.5) - 0.25 * x[..., 0] + 0.1 * self.score(x, "effect")
        background = 0.2 * x[..., 0] + 0.2 * self.score(x, "y")
        return 0.6 * self.burden(u, "y") + (background + arm * gain)

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        return 100 * ndtr(self._attainment(x, u, arm) + self._LUCK * noise.normal())

    def effect(self, x: Block, u: Block) -> Values:
        untreated, treated = (
            ndtr(self._attainment(x, u, arm) / np.hypot(1, self._LUCK)) for arm in (0, 1)
        )
        return 100 * (treated - untreated)


class Wages(Mechanism):
    """Log-normal wages, concave in experience. People study partly for the return they foresee."""

    covariate_kinds = (bounded, binary, nominal, normal, ordinal)
    reliability = (0.4, 0.75)
    _LUCK = 0.3

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return columns.of_kinds(super().treatment_proxies(x, u, noise), skewed, ordinal, normal)

    def _log_return(self, x: Block, u: Block) -> Values:
        observed = 0.15 * x[..., 0] + 0.08 * np.tanh(self.score(x, "effect"))
        return self.between("return", 0.1, 0.35) + observed + 0.06 * self.burden(u, "a")

    def _log_wage(self, x: Block, u: Block) -> Values:
        experience = 0.15 * x[..., 0] - 0.08 * x[..., 0] ** 2
        return 3 + experience + 0.1 * self.score(x, "y") + 0.3 * self.burden(u, "y")

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        ability = self.between("selection", 0.5, 1.1) * self.burden(u, "a")
        return ability + 2.5 * self._log_return(x, u) + 0.3 * np.tanh(z[..., 0]) - 1.0

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        luck = self._LUCK * noise.normal() - self._LUCK**2 / 2
        return np.exp(self._log_wage(x, u) + arm * self._log_return(x, u) + luck)

    def effect(self, x: Block, u: Block) -> Values:
        return np.exp(self._log_wage(x, u)) * np.expm1(self._log_return(x, u))


class Interactions(Mechanism):
    """Products of hidden traits drive both exposure and outcome, and main effects are weak."""

    reliability = (0.6, 0.9)

    def _synergy(self, u: Block) -> Values:
        return u[..., 0] * self.burden(u, "partner")

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        synergy = self.between("selection", 0.8, 1.4) * self._synergy(u)
        return synergy + 0.3 * self.burden(u, "a") + 0.4 * x[..., 0] * z[..., 0] - 0.6

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        hidden = self.between("harm", 0.6, 1.1) * self._synergy(u) + 0.2 * self.burden(u, "y")
        untreated = hidden + 0.4 * self.score(x, "y") + 0.2 * w[..., 0] * x[..., -1]
        return untreated + arm * self.effect(x, u) + 0.7 * noise.normal()

    def effect(self, x: Block, u: Block) -> Values:
        product = np.tanh(x[..., 0]) * (0.7 + self.score(x, "effect"))
        return self.between("average", -0.8, 0.4) + 0.7 * product


class NearNull(Mechanism):
    """The health-conscious take a supplement that does almost nothing."""

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return columns.of_kinds(super().outcome_proxies(x, u, noise), normal, normal, binary)

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        habits = self.between("selection", 1.4, 2.0) * self.burden(u, "a")
        return habits + 0.3 * z[..., 0] + 0.3 * self.score(x, "a")

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        untreated = self.between("health", 1.2, 1.8) * self.burden(u, "y") + 0.2 * w[..., 0]
        error = 0.8 * skewed(noise.normal())
        return untreated + 0.5 * self.score(x, "y") + arm * self.effect(x, u) + error

    def effect(self, x: Block, u: Block) -> Values:
        return self.between("average", -0.05, 0.05) + 0.1 * np.tanh(self.score(x, "effect"))
