"""What a proximal question assumes, and the least that its data must offer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proximal_jax.contract.status import Objection, Status
from proximal_jax.study.canonical import is_determined
from proximal_jax.study.sampling import kish
from proximal_jax.study.study import Study

MIN_ROWS = 50
MIN_ARM_ROWS = 5
MIN_CLUSTERS, MIN_ARM_CLUSTERS = 10, 4

_STATEMENTS = {
    "latent_ignorability": (
        "The covariates and the hidden confounder together explain all confounding."
    ),
    "treatment_proxy_exclusion": (
        "The treatment proxies do not affect the outcome, except through the treatment."
    ),
    "outcome_proxy_exclusion": (
        "The outcome proxies neither affect nor respond to the treatment and its proxies."
    ),
    "completeness": "Each set of proxies reflects all of the hidden confounder.",
    "positivity": "Every kind of unit could have had either treatment.",
}
ASSUMPTIONS = tuple(_STATEMENTS.values())


@dataclass(frozen=True, kw_only=True)
class ProximalQuery:
    """The effect of a binary treatment under hidden confounding. The roles are those of `fit`."""

    treatment: Any
    outcome: Any
    treatment_proxies: Any
    outcome_proxies: Any
    covariates: Any = None
    modifiers: Any = None
    treated: Any = None
    clusters: Any = None
    weights: Any = None


@dataclass(frozen=True, kw_only=True)
class ProximalAssumptions:
    """Naming proxies declares all of these. Without any one, the effect is not identified."""

    latent_ignorability: bool = True
    treatment_proxy_exclusion: bool = True
    outcome_proxy_exclusion: bool = True
    completeness: bool = True
    positivity: bool = True

    def objection(self) -> Objection | None:
        if withheld := [text for name, text in _STATEMENTS.items() if not getattr(self, name)]:
            return Objection(
                Status.NOT_IDENTIFIED,
                f"This is needed, and was not declared: {' '.join(withheld)}",
                "Choose proxies, covariates or rows for which it holds.",
            )
        return None


def find_objection(study: Study) -> Objection | None:
    for role in ("treatment_proxies", "outcome_proxies"):
        if not getattr(study, role).shape[1]:
            return Objection(
                Status.NOT_IDENTIFIED,
                f"The {role.replace('_', ' ')} ({', '.join(study.names[role])}) are empty, "
                "constant or fixed by the covariates.",
                "Name a proxy that varies with the hidden confounder.",
            )
    smaller_arm = min(study.n_treated, study.n_rows - study.n_treated)
    if study.n_rows < MIN_ROWS or smaller_arm < MIN_ARM_ROWS:
        return Objection(
            Status.UNSUPPORTED,
            f"There are too few rows: {study.n_rows}, with {smaller_arm} in the smaller arm.",
            f"Bring at least {MIN_ROWS} rows, with {MIN_ARM_ROWS} or more in each arm.",
        )
    clusters, weights = study.sampling.clusters, study.sampling.weights
    in_smaller_arm = min(
        kish(np.bincount(clusters, weights * (study.treatment == arm))) for arm in (False, True)
    )
    count = study.sampling.degrees_of_freedom + 1
    if round(count) < MIN_CLUSTERS or round(in_smaller_arm) < MIN_ARM_CLUSTERS:
        return Objection(
            Status.UNSUPPORTED,
            f"Given their sizes and weights, the rows amount to {count:.0f} independent clusters, "
            f"with {in_smaller_arm:.0f} in the smaller arm. That is too few to measure the error.",
            f"Bring at least {MIN_CLUSTERS} of like weight, with {MIN_ARM_CLUSTERS} or more in "
            "each arm. If the clusters are a few sites, name the site as a covariate instead.",
        )
    if is_determined(study.treatment[:, None] - study.treatment.mean(), study.covariates)[0]:
        return Objection(
            Status.UNSUPPORTED,
            "The covariates fix the treatment, so no treated and untreated rows are alike.",
            "Leave out the covariates that decide or record the treatment.",
        )
    return None
