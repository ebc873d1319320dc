"""How the average effect moves when the proxies are used in other ways."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from proximal_jax.analysis.averages import Average, Partialled
from proximal_jax.analysis.result import AverageEffect
from proximal_jax.experts.search import linear_residuals
from proximal_jax.study.study import Study

_MOST_LEFT_OUT, _MOST_SWAPS = 12, 9
_ROLES = ("treatment_proxies", "outcome_proxies")


def _assignments(z: list[str], w: list[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    yield "proxies as declared", z, w
    if len(z) + len(w) <= _MOST_LEFT_OUT:
        for name in [*(z if len(z) > 1 else ()), *(w if len(w) > 1 else ())]:
            yield f"without {name}", [n for n in z if n != name], [n for n in w if n != name]
    if 1 < len(z) * len(w) <= _MOST_SWAPS:
        for one, other in product(z, w):
            swap = {one: other, other: one}
            yield (
                f"{one} and {other} swapped",
                [swap.get(n, n) for n in z],
                [swap.get(n, n) for n in w],
            )
    yield "all roles swapped", w, z


def alternatives(study: Study, partialled: Partialled, limit: float) -> dict[str, AverageEffect]:
    """Each is a linear bridge or regression, with its 95% interval."""
    proxies = np.hstack([partialled.treatment_proxies, partialled.outcome_proxies])
    z, w = ([str(feature.column) for feature in study.features[role]] for role in _ROLES)
    none, weights = proxies[:, :0], study.sampling.weights
    outcome, arm = linear_residuals(
        np.column_stack([partialled.outcome, partialled.arm]), proxies, weights
    ).T
    fits = {
        "adjusted for covariates only": partialled.solve(partialled.outcome, none, none),
        "adjusted for covariates and proxies": partialled._replace(arm=arm).solve(
            outcome, none, none
        ),
    }
    for name, *roles in _assignments(sorted({*z}), sorted({*w})):
        fits[name] = partialled.solve(
            partialled.outcome, *(proxies[:, np.isin(z + w, role)] for role in roles)
        )
    return {
        name: Average(fit.confidence.estimate, 0.0, fit.confidence, 0.0, limit).at(
            0.95, study.effect_unit
        )
        for name, fit in fits.items()
    }


def erasing_effects(study: Study, partialled: Partialled, average: float) -> dict[str, float]:
    """For each numeric treatment proxy, the direct effect of one SD that would leave no ATE."""
    z, features = partialled.treatment_proxies, study.features["treatment_proxies"]
    contrast = partialled.solve(partialled.outcome, z, partialled.outcome_proxies).contrast
    names, unit = [feature.column for feature in features], study.features["outcome"][0].scale
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = average / (study.sampling.weights * contrast @ z) * unit
    found = zip(features, sizes, strict=True)
    return dict(
        sorted(
            (str(f.column), float(size * np.sign(f.scale)))
            for f, size in found
            if names.count(f.column) == 1
        )
    )
