"""One table of variants against their base, paired by seed and by episode."""

import numpy as np
from jaxtyping import Float

from experiments.ablations.variants import BASE
from experiments.metrics import sd_over_rmse
from experiments.significance import holm, sign_flip_test

Grid = Float[np.ndarray, "seeds episodes"]
Results = dict[str, dict[str, Grid]]
"""Each score of each variant."""


def _two_sided(differences: Float[np.ndarray, " pairs"]) -> float:
    return min(1.0, 2 * min(sign_flip_test(differences), sign_flip_test(-differences)))


def _describe(scores: dict[str, Grid]) -> dict[str, str]:
    ratio = sd_over_rmse(scores["variance"], scores["squared_error"], scores["target_variance"])
    return {
        "Median nPEHE": f"{np.nanmedian(scores['npehe']):.2f}",
        "ATE RMSE": f"{np.sqrt(np.mean(scores['ate_error'] ** 2)):.3f}",
        "SD/RMSE": f"{ratio:.2f}",
        "90% coverage": f"{scores['coverage_90'].mean():.2f}",
        "CRPS": f"{scores['crps'].mean():.4f}",
    }


def compare(results: Results) -> dict[str, dict[str, str]]:
    """A row for each variant. Tests are of CRPS, with Holm's correction over the variants.

    Flipping episodes asks whether these very networks differ. Flipping seeds asks whether the
    recipes do, and cannot reach 0.05 with fewer than six seeds.
    """
    rows = {name: _describe(scores) for name, scores in results.items()}
    changes = {
        name: x["crps"] - results[BASE]["crps"] for name, x in results.items() if name != BASE
    }
    for name, change in changes.items():
        by_seed = change.mean(axis=1)
        rows[name]["Change"] = f"{by_seed.mean():+.4f}"
        rows[name]["Range over seeds"] = f"{by_seed.min():+.4f} to {by_seed.max():+.4f}"
    for unit, averaged_axis in (("episodes", 0), ("seeds", 1)):
        adjusted = holm([_two_sided(x.mean(axis=averaged_axis)) for x in changes.values()])
        for name, p in zip(changes, adjusted, strict=True):
            rows[name][f"p over {unit}"] = f"{p:.3f}" if p >= 0.001 else "<0.001"
    return rows
