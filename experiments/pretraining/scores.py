"""Appendix C.4: from posteriors to the numbers that are logged. Units are the outcome's SD."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from experiments import metrics
from experiments.training.task import HostScores, Scores, Summary
from proximal_jax.network.model import Prediction

Targets = Float[Array, "batch queries"]
COVERAGES = (50, 90)
_BANDED = ("normalised_bias", "npehe", "shape_r2", *(f"coverage_{level}" for level in COVERAGES))


def query_scores(
    prediction: Prediction, edges: np.ndarray, target: Targets, noise: Targets
) -> Scores:
    """What the host needs of each posterior, and the whole of each episode's first."""
    masses, (_, centre, scale) = jax.nn.softmax(prediction.logits), prediction
    centres, bin_width = (edges[:-1] + edges[1:]) / 2, edges[1] - edges[0]
    mean, on_grid = (masses * centres).sum(axis=-1), (target - centre) / scale
    variance = (masses * (centres - mean[..., None]) ** 2).sum(axis=-1) + bin_width**2 / 12
    cdf = jnp.pad(masses.cumsum(axis=-1), ((0, 0), (0, 0), (1, 0)))
    quantile = jnp.vectorize(partial(jnp.interp, fp=edges), signature="(),(n)->()")
    return {
        "target": target,
        "target_variance": noise,
        "mean": centre + scale * mean,
        "variance": scale**2 * variance,
        "crps": scale * metrics.histogram_crps(masses, edges, on_grid),
        "level": metrics.histogram_cdf(masses, edges, on_grid),
        "first_posterior": masses[:, 0],
        "first_edges": centre[:, :1] + scale[:, :1] * edges,
    } | {
        f"width_{c}": scale * (quantile(0.5 + c / 200, cdf) - quantile(0.5 - c / 200, cdf))
        for c in COVERAGES
    }


def episode_scores(scores: HostScores) -> HostScores:
    """One number for each episode. Those relative to the effect's spread are NaN without one."""
    mean, target = scores["mean"], scores["target"]
    averaged = {name: scores[name] for name in ("crps", "variance", "target_variance")}
    averaged |= {"squared_error": (mean - target) ** 2, "ate_error": mean - target}
    for level in COVERAGES:
        averaged[f"width_{level}"] = scores[f"width_{level}"]
        averaged[f"coverage_{level}"] = np.abs(scores["level"] - 0.5) <= level / 200
    relative = (metrics.normalised_bias, metrics.npehe, metrics.shape_r2)
    return {name: x.mean(axis=1, dtype=float) for name, x in averaged.items()} | {
        metric.__name__: np.array([*map(metric, mean, target)]) for metric in relative
    }


def summarise(scores: HostScores) -> Summary:
    """Figures C.2 and C.3: pooled scores, and quartiles over the episodes."""
    each = episode_scores(scores)
    levels = [f"{kind}_{level}" for kind in ("coverage", "width") for level in COVERAGES]
    summary: Summary = {name: each[name].mean() for name in ("crps", "squared_error", *levels)}
    summary["ate_rmse"] = np.sqrt(np.mean(each["ate_error"] ** 2))
    summary["sd_over_rmse"] = metrics.sd_over_rmse(
        each["variance"], each["squared_error"], each["target_variance"]
    )
    for name in _BANDED:
        defined = each[name][np.isfinite(each[name])]
        for part, level in (("lower", 0.25), ("median", 0.5), ("upper", 0.75)):
            summary[f"{name}_{part}"] = np.quantile(defined, level) if defined.size else np.nan
    return summary


def summarise_contraction(scores: HostScores, sizes: list[int]) -> Summary:
    """Figures C.4 to C.6: the mean posterior SD, and one query's posterior, by context size."""
    sd = np.sqrt(scores["variance"]).mean(axis=1).reshape(-1, len(sizes)).mean(axis=0)
    return {f"sd_{size}": x for size, x in zip(sizes, sd, strict=True)} | {
        "sizes": np.array(sizes),
        "edges": scores["first_edges"][: len(sizes)],
        "masses": scores["first_posterior"][: len(sizes)],
        "target": scores["target"][: len(sizes), 0],
    }
