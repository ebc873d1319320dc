"""What a proximal question assumes, and the least that its data must offer."""

from proximal_jax.contract.status import Objection, Status
from proximal_jax.study.canonical import is_determined
from proximal_jax.study.study import Study

MIN_ROWS = 50
MIN_ARM_ROWS = 5

ASSUMPTIONS = (
    "The covariates and the hidden confounder together explain all confounding.",
    "The treatment proxies do not affect the outcome, except through the treatment.",
    "The outcome proxies neither affect nor respond to the treatment and its proxies.",
    "Each set of proxies reflects all of the hidden confounder.",
    "Every kind of unit could have had either treatment.",
)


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
    if is_determined(study.treatment[:, None] - study.treatment.mean(), study.covariates)[0]:
        return Objection(
            Status.UNSUPPORTED,
            "The covariates fix the treatment, so no treated and untreated rows are alike.",
            "Leave out the covariates that decide or record the treatment.",
        )
    return None
