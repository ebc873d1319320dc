"""The router's losses, its validation and its data."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import grain
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.scipy.stats import norm
from jax.sharding import Mesh
from jaxtyping import Array, Int, Key
from scipy.stats import entropy

from experiments.routing.banks import FOLDER, Cell, joined, open_banks, picked
from experiments.routing.config import RouterTrainingConfig
from experiments.routing.examples import Example
from experiments.training.task import Bank, BatchSource, HostScores, Scores, Summary, grain_batches
from prior.worlds.sampler import HELD_OUT
from proximal_jax.layers.parameters import Parameters, parameters_of
from proximal_jax.router.learned.brief import CLASSES, Brief
from proximal_jax.router.learned.mismatch import Familiarity
from proximal_jax.router.learned.model import RouterNetwork, abstract_router, judge
from proximal_jax.router.learned.standards import MISMATCH
from proximal_jax.router.learned.verdict import Verdict

_AUXILIARY = {"risk": 0.1, "particles": 0.1, "regime": 0.5}
_WORST_ERROR = 30.0
"""In standard errors. A proximal expert can be wrong without bound."""


class _Rows:
    def __init__(self, bank: Example) -> None:
        self._bank = bank

    def __len__(self) -> int:
        return len(self._bank.brief.query)

    def __getitem__(self, row: int) -> Example:
        return picked(self._bank, row)


def _regime_loss(verdict: Verdict, example: Example) -> Array:
    change, labels = verdict.change, jax.tree.map(jnp.asarray, example.labels)
    is_split, column = labels.split_column >= 0, labels.split_column
    given_split = (
        -change.log_columns[column]
        + jnp.abs(change.cuts[column] - labels.cut) / 4
        - change.log_kinds[column, labels.kind]
    )
    whether = optax.sigmoid_binary_cross_entropy(change.logit, is_split)
    return whether + jnp.where(is_split, given_split, 0)


def losses(config: RouterTrainingConfig, verdict: Verdict, example: Example) -> Scores:
    """Of one example. Errors are in standard errors of the reference expert."""
    (brief, labels), particles, objective = example, verdict.particles, config.objective
    opinions, is_regime = brief.opinions, brief.query == CLASSES.index("regime")
    unit = opinions.of_reference(opinions.errors)
    miss = (verdict.compiled - labels.effect) / unit
    fixed = jax.lax.stop_gradient(miss)
    added = jnp.abs(fixed + verdict.correction / unit) - jnp.abs(fixed)
    # A Poisson deviance, whose minimum is at the mean error.
    errors = jnp.minimum(jnp.abs(opinions.effects - labels.effect) / unit, _WORST_ERROR)
    deviances = (verdict.risks - errors * jnp.log(verdict.risks)) / jnp.sqrt(1 + errors.mean())
    of_effects = {
        "compiled": jnp.abs(miss),
        "no_harm": jnp.maximum(objective.harm * added, added),
        "diffusion": -jnp.sum(verdict.weights * jnp.log(verdict.weights + 1e-9)),
        "risk": deviances.mean(where=opinions.is_suitable),
    }
    density = norm.logpdf(labels.effect / unit, particles.effects / unit, particles.scales / unit)
    joint = particles.log_scores + particles.log_mechanisms[:, labels.mechanism]
    parts = {name: jnp.where(is_regime, 0, x) for name, x in of_effects.items()} | {
        "particles": -jax.nn.logsumexp(joint + jnp.where(is_regime, 0, density)),
        "regime": jnp.where(is_regime, _regime_loss(verdict, example), 0),
    }
    shares = _AUXILIARY | {"diffusion": objective.diffusion}
    return parts | {"loss": jnp.sum(jnp.array([shares.get(n, 1) * x for n, x in parts.items()]))}


def _mismatched(briefs: Brief, is_familiar: np.ndarray) -> np.ndarray:
    found = np.zeros(len(is_familiar), bool)
    for query in np.unique(briefs.query[is_familiar]):
        rows = briefs.query == query
        familiarity = Familiarity.fit(picked(briefs, rows & is_familiar))
        found[rows] = familiarity.p_values(picked(briefs, rows)) < MISMATCH
    return found


def summarise(
    config: RouterTrainingConfig, scenarios: np.ndarray, briefs: Brief, scores: HostScores
) -> Summary:
    """`selection` is infinite for a checkpoint that breaks a constraint."""
    limits, is_effect = config.constraints, ~np.char.startswith(scenarios, "regime")
    is_familiar = is_effect & ~np.isin(scenarios, HELD_OUT)
    # A held-out table that looks unfamiliar goes to the flexible expert.
    is_routed = is_familiar | ~_mismatched(briefs, is_familiar)
    errors = np.where(is_routed, scores["error"], scores["incumbent_error"])

    def ratio(rows: np.ndarray, other: str = "incumbent_error") -> float:
        return float(errors[rows].sum() / scores[other][rows].sum())

    each = {name: ratio(scenarios == name) for name in np.unique(scenarios[is_effect])}
    is_smooth = scenarios == "regime/smooth"
    found = {
        "familiar": ratio(is_familiar),
        "worst_held_out": max(each[name] for name in each if name in HELD_OUT),
        "harm": ratio(is_familiar, "compiled_error") - 1,
        "false_splits": float(scores["is_split"][is_smooth].sum() / max(is_smooth.sum(), 1)),
        "experts_in_use": float(np.exp(entropy(scores["weights"][is_familiar].mean(axis=0)))),
    }
    is_eligible = (
        scores["is_corrected"].any()
        and found["harm"] <= limits.most_harm
        and found["false_splits"] <= limits.most_false_splits
        and found["experts_in_use"] >= limits.fewest_experts
    )
    selection = found["familiar"] + found["worst_held_out"] if is_eligible else np.inf
    return each | found | {"loss": scores["loss"].mean(), "selection": selection}


@dataclass(frozen=True)
class RouterTask:
    config: RouterTrainingConfig
    folder: Path = FOLDER
    """Of the banks."""
    workers: int = 1
    selection_metric: str = "selection"

    def abstract_parameters(self) -> Parameters:
        return parameters_of(abstract_router(self.config.network))

    def init(self, key: Key[Array, ""]) -> Parameters:
        return parameters_of(RouterNetwork(self.config.network, rngs=nnx.Rngs(key)))

    def _losses(self, verdicts: Verdict, batch: Example) -> Scores:
        return jax.vmap(lambda *one: losses(self.config, *one))(verdicts, batch)

    def loss(self, parameters: Parameters, batch: Example, step: Int[Array, ""]) -> Scores:
        return self._losses(judge(self.config.network, parameters, batch.brief), batch)

    def evaluate(self, parameters: Parameters, batch: Example) -> Scores:
        verdicts, labels = judge(self.config.network, parameters, batch.brief), batch.labels
        estimates = {
            "error": verdicts.estimate,
            "compiled_error": verdicts.compiled,
            "incumbent_error": labels.incumbent,
        }
        return {name: jnp.abs(x - labels.effect) * labels.unit for name, x in estimates.items()} | {
            "loss": self._losses(verdicts, batch)["loss"],
            "weights": verdicts.weights,
            "is_split": verdicts.change.logit > 0,
            "is_corrected": verdicts.correction != 0,
        }

    def batches(self, mesh: Mesh) -> BatchSource:
        banks = open_banks(self.folder, "training", self.config.data.counts, self.workers)
        examples = grain.MapDataset.source(_Rows(joined(banks.values())))
        return grain_batches(examples.shuffle(self.config.seed), self.config.batch_size, mesh)

    def banks(self, mesh: Mesh) -> dict[str, Bank]:
        data = self.config.data
        trained = (name for name, count in data.training.items() if count)
        counts = {Cell(name, "paper"): data.development for name in (*trained, *HELD_OUT)}
        banks = open_banks(self.folder, "development", counts, self.workers)
        sizes = [len(bank.brief.query) for bank in banks.values()]
        scenarios = np.repeat([cell.scenario for cell in banks], sizes)
        bank = joined(banks.values())
        summary = partial(summarise, self.config, scenarios, bank.brief)
        return {"validation": Bank(grain.MapDataset.source(_Rows(bank)), summary)}
