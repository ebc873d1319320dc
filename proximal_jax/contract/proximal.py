"""What a proximal question assumes, and the least that its data must offer."""

from dataclasses import dataclass
from typing import Any

from proximal_jax.contract.overlap import scarcity
from proximal_jax.contract.status import Objection, Status
from proximal_jax.study.study import Study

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
    return scarcity(study)
