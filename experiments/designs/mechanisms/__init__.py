"""Realistic proximal models: twelve for validation (appendix C.4.1), and six that are held out."""

import zlib

import numpy as np

from experiments.designs.case import Case
from experiments.designs.mechanisms import clinical, held_out, social
from experiments.designs.mechanisms.mechanism import Dimensions, Mechanism

VALIDATION: dict[str, type[Mechanism]] = {
    "frailty": clinical.Frailty,
    "subtypes": clinical.Subtypes,
    "threshold": clinical.Threshold,
    "utilisation": clinical.Utilisation,
    "survival": clinical.Survival,
    "uplift": social.Uplift,
    "education": social.Education,
    "wages": social.Wages,
    "sites": clinical.Sites,
    "questionnaires": clinical.Questionnaires,
    "interactions": social.Interactions,
    "near_null": social.NearNull,
}
HELD_OUT: dict[str, type[Mechanism]] = {
    "varying_bias": held_out.VaryingBias,
    "hidden_modifier": held_out.HiddenModifier,
    "diagnoses": held_out.Diagnoses,
    "exposures": held_out.Exposures,
    "steps": held_out.Steps,
    "redundant": held_out.Redundant,
}


def draw_mechanism(
    name: str, seed: int, max_covariates: int = 10, max_confounders: int = 10, max_proxies: int = 10
) -> Mechanism:
    """Dimensions follow equations 22 and 23, with at least one covariate for the effect to use."""
    known = VALIDATION | HELD_OUT
    if name not in known:
        raise ValueError(f"No mechanism {name!r}: choose from {', '.join(known)}.")
    if max_covariates < 1 or not 1 <= max_confounders <= max_proxies:
        raise ValueError(
            "A mechanism needs max_covariates >= 1 and 1 <= max_confounders <= max_proxies, "
            f"got {max_covariates}, {max_confounders} and {max_proxies}."
        )
    if not 0 <= seed < 2**32:
        raise ValueError(f"seed must lie between 0 and 2**32 - 1, got {seed}.")
    root = (zlib.crc32(name.encode()), seed)
    rng = np.random.default_rng([*root, zlib.crc32(b"dimensions")])
    triangle = np.arange(max_confounders, 0, -1)
    confounders = 1 + int(rng.choice(max_confounders, p=triangle / triangle.sum()))
    proxies = rng.integers(confounders, max_proxies + 1, 2).tolist()
    covariates = int(rng.integers(1, max_covariates + 1))
    return known[name](root, Dimensions(covariates, confounders, *proxies))


def mechanism_case(
    name: str,
    seed: int,
    *,
    n_rows: int,
    n_queries: int = 128,
    replicates: int = 10_000,
    max_covariates: int = 10,
    max_confounders: int = 10,
    max_proxies: int = 10,
) -> Case:
    """One seed gives the same model, queries and targets at every size, and nested samples."""
    if min(n_rows, n_queries, replicates) < 1:
        raise ValueError(
            "n_rows, n_queries and replicates must be at least 1, "
            f"got {n_rows}, {n_queries} and {replicates}."
        )
    mechanism = draw_mechanism(name, seed, max_covariates, max_confounders, max_proxies)
    units, queries = mechanism.simulate(n_rows), mechanism.queries(n_queries)
    roles = ("treatment", "outcome", "treatment_proxies", "outcome_proxies", "covariates")
    columns = {role: getattr(units, role) for role in roles}
    return Case(columns, queries, *mechanism.targets(queries, replicates))
