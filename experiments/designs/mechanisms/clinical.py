"""Validation mechanisms from medicine."""

import numpy as np
from scipy.special import expit, ndtr, softmax

from experiments.designs.mechanisms import columns
from experiments.designs.mechanisms.columns import binary, nominal, normal, ordinal, skewed
from experiments.designs.mechanisms.mechanism import Mechanism
from experiments.designs.mechanisms.noise import Block, Noise, Values


class Frailty(Mechanism):
    """The frail are treated more, decline faster and gain more. The first covariate is age."""

    covariate_kinds = (columns.bounded, binary, skewed, ordinal, normal)

    def confounders(self, x: Block, noise: Noise) -> Block:
        return 0.4 * x[..., :1] + 0.9 * skewed(noise.normal(self.dimensions.confounders))

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        triage = self.readings("z", x, u, noise.student(self.dimensions.treatment_proxies))
        return columns.of_kinds(triage, normal, ordinal)

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        laboratory = super().outcome_proxies(x, u, noise)
        return columns.of_kinds(laboratory, normal, lambda level: np.logaddexp(0, 2 * level))

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        need = self.between("selection", 0.7, 1.4) * self.burden(u, "a") + 0.3 * z[..., 0]
        return need - 0.4 * x[..., 0] + 0.3 * self.score(x, "a") - 0.3

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        decline = self.between("harm", 1.0, 1.8) * np.logaddexp(0, self.burden(u, "y") + 0.5)
        untreated = 0.5 * self.score(x, "y") - decline - 0.2 * w[..., 0]
        return untreated + arm * self.effect(x, u) + 0.7 * noise.normal()

    def effect(self, x: Block, u: Block) -> Values:
        youth = expit(-2 * x[..., 0] + 0.7 * self.score(x, "effect"))
        return self.between("benefit", 1.0, 2.2) * youth + 0.2 * self.burden(u, "y") - 0.2


class Subtypes(Mechanism):
    """Each patient has one hidden subtype. The confounders are indicators of all but the first."""

    def confounders(self, x: Block, noise: Noise) -> Block:
        count = self.dimensions.confounders
        bounds = softmax(0.7 * self.scores(x, "u", count + 1), axis=-1).cumsum(axis=-1)
        draw = noise.uniform(1)
        return ((draw >= bounds[..., :-1]) & (draw < bounds[..., 1:])).astype(float)

    def _of_subtype(self, u: Block, name: str) -> Values:
        levels = np.linspace(-1.2, 1.2, self.dimensions.confounders + 1)
        first, *others = self.coefficients(name).permutation(levels)
        return first + u @ (np.array(others) - first)

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        symptoms = super().treatment_proxies(x, 2.5 * u, noise) - 0.8
        return columns.of_kinds(symptoms, normal, binary, nominal)

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return super().outcome_proxies(x, 2.5 * u, noise)

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        selection = self.between("selection", 0.8, 1.5) * self._of_subtype(u, "severity")
        return selection + 0.3 * self.score(z, "referral") + 0.4 * self.score(x, "a")

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        untreated = 0.6 * self.score(x, "y") - 1.1 * self._of_subtype(u, "severity")
        return untreated + arm * self.effect(x, u) + 0.6 * noise.normal()

    def effect(self, x: Block, u: Block) -> Values:
        response = self.between("benefit", 0.2, 0.9) + 0.5 * self._of_subtype(u, "response")
        return response + 0.6 * np.tanh(self.score(x, "effect"))


class Threshold(Mechanism):
    """A guideline treats those whose screening result passes a cut-off, and is mostly followed."""

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        screening = z.mean(axis=-1) + 0.3 * self.score(x, "a")
        is_over = screening > self.between("cut-off", -0.2, 0.5)
        return self.between("adherence", 1.3, 2.2) * (2 * is_over - 1) + 0.3 * self.burden(u, "a")

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        pressure = self.between("harm", 0.7, 1.3) * self.burden(u, "y") + 0.2 * w[..., -1]
        untreated = pressure + 0.5 * np.abs(self.score(x, "y"))
        return untreated + arm * self.effect(x, u) + 0.7 * noise.student()

    def effect(self, x: Block, u: Block) -> Values:
        risk = np.maximum(self.score(x, "effect") + 0.3 * self.burden(u, "y") + 0.3, 0)
        return -0.2 - self.between("benefit", 0.5, 1.0) * risk


class Utilisation(Mechanism):
    """Overdispersed counts of visits, with earlier counts as proxies of hidden need."""

    reliability = (0.75, 0.95)

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return noise.poisson(3 * np.exp(0.7 * super().treatment_proxies(x, u, noise)))

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return noise.poisson(4 * np.exp(0.7 * super().outcome_proxies(x, u, noise)))

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        need = self.between("selection", 0.6, 1.2) * self.burden(u, "a")
        return need + 0.4 * np.log1p(z[..., 0]) + 0.3 * self.score(x, "a") - 1.1

    def _rate(self, x: Block, u: Block) -> Values:
        return 5 * np.exp(0.45 * self.burden(u, "y") + 0.25 * np.tanh(self.score(x, "y")))

    def _ratio(self, x: Block) -> Values:
        return np.exp(0.4 * np.tanh(self.score(x, "effect")) - self.between("benefit", 0.1, 0.6))

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        return noise.poisson(self._rate(x, u) * self._ratio(x) ** arm * noise.gamma(10))

    def effect(self, x: Block, u: Block) -> Values:
        return self._rate(x, u) * (self._ratio(x) - 1)


class Survival(Mechanism):
    """Exponential survival times, censored when follow-up ends at time 1."""

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        markers = super().outcome_proxies(x, u, noise)
        return columns.of_kinds(markers, skewed, lambda level: np.maximum(level, -0.7))

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        fitness = -self.between("selection", 0.7, 1.3) * self.burden(u, "a") - 0.3 * z[..., 0]
        return fitness + 0.4 * self.score(x, "a") + 0.2

    def _hazard(self, x: Block, u: Block) -> Values:
        risk = 0.9 * self.burden(u, "y") + 0.4 * self.score(x, "y")
        return self.between("hazard", 1.0, 2.5) * np.exp(risk)

    def _ratio(self, x: Block) -> Values:
        return np.exp(0.8 * np.tanh(self.score(x, "effect")) - self.between("benefit", 0.2, 0.9))

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        return np.minimum(noise.gamma(1) / (self._hazard(x, u) * self._ratio(x) ** arm), 1.0)

    def effect(self, x: Block, u: Block) -> Values:
        untreated = self._hazard(x, u)
        treated = untreated * self._ratio(x)
        return np.expm1(-untreated) / untreated - np.expm1(-treated) / treated


class Sites(Mechanism):
    """The last covariate codes one of eight hospitals, each with its own patients and practice."""

    _SITES = 8

    def covariates(self, noise: Noise) -> Block:
        shares = self.coefficients("sizes").dirichlet(np.full(self._SITES, 6.0))
        site = np.searchsorted(shares.cumsum()[:-1], noise.uniform(1))
        # Codes are centred, since proxies drift with every covariate.
        return np.concatenate([super().covariates(noise)[..., :-1], (site - 3.5) / 2], axis=-1)

    def _of_site(self, x: Block, name: str) -> Values:
        return self.coefficients(name).normal(size=self._SITES)[(2 * x[..., -1] + 3.5).astype(int)]

    def confounders(self, x: Block, noise: Noise) -> Block:
        return 0.4 * self._of_site(x, "case mix")[..., None] + super().confounders(x, noise)

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return 0.4 * self._of_site(x, "assay")[..., None] + super().outcome_proxies(x, u, noise)

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        need = self.between("selection", 0.6, 1.2) * self.burden(u, "a")
        return need + 0.6 * self._of_site(x, "practice") + 0.2 * self.score(z, "referral")

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        untreated = 0.5 * self._of_site(x, "quality") + 0.4 * self.score(x, "y")
        error = 0.7 * np.exp(0.2 * self._of_site(x, "spread")) * noise.normal()
        return untreated - 0.9 * self.burden(u, "y") + arm * self.effect(x, u) + error

    def effect(self, x: Block, u: Block) -> Values:
        return self.between("benefit", 0.2, 1.0) + 0.4 * (self._of_site(x, "skill") + x[..., 0])


class Questionnaires(Mechanism):
    """Every proxy is an ordinal item with a curved response and uneven thresholds."""

    reliability = (0.65, 0.9)

    def _items(self, name: str, readings: Block) -> Block:
        rng, width = self.coefficients(f"{name} items"), readings.shape[-1]
        curved = columns.of_kinds(readings, lambda r: r + 0.2 * r**2, np.sinh, columns.bounded)
        thresholds = np.linspace(-1.4, 1.6, 6) + rng.uniform(-0.3, 0.3, (width, 6))
        thresholds[rng.random(width) < 0.5, ::3] = np.inf  # Some have five levels, not seven.
        return (curved[..., None] > thresholds).sum(axis=-1).astype(float)

    def treatment_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return self._items("z", super().treatment_proxies(x, u, noise))

    def outcome_proxies(self, x: Block, u: Block, noise: Noise) -> Block:
        return self._items("w", super().outcome_proxies(x, u, noise))

    def logit(self, x: Block, u: Block, z: Block) -> Values:
        distress = self.between("selection", 1.2, 2.2) * np.tanh(self.burden(u, "a"))
        return distress + 0.6 * (z[..., 0] >= 3) + 0.3 * self.score(x, "a") - 0.5

    def outcome(self, x: Block, u: Block, w: Block, arm: int, noise: Noise) -> Values:
        untreated = 3.5 * ndtr(self.burden(u, "y")) + 0.5 * np.sin(1.5 * self.score(x, "y"))
        return untreated + 0.1 * w[..., 0] + arm * self.effect(x, u) + 0.7 * noise.normal()

    def effect(self, x: Block, u: Block) -> Values:
        peak = self.score(x, "effect") - self.between("peak", -1.0, 1.0)
        return 0.2 - self.between("benefit", 1.0, 1.8) * np.exp(-0.5 * peak**2)
