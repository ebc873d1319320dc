"""Questions that get no number, each with its reason and what would resolve it."""

from dataclasses import replace

from proximal_jax import ProximalCATE, Refusal, analyze, read_query, read_table
from proximal_jax.data import CASES

patients = read_table(CASES.parent / "demo.csv")
students = read_table(CASES / "scholarships.csv")
query, declared = read_query(CASES / "no_overlap.toml")

# From `analyze`, a refusal is a status.
for title, result in {
    "A hidden confounder, and no proxies": analyze(
        patients, *read_query(CASES / "no_proxies.toml")
    ),
    "An exam decides who is treated": analyze(students, query, declared),
    "An estimand that is not offered": analyze(students, replace(query, estimand="late"), declared),
}.items():
    print(f"{title}: {result.status}\n  {result.reason}\n  {result.remedy}\n")

# From `fit`, it is an exception, so that no script can go on to predict.
try:
    ProximalCATE().fit(
        read_table(CASES / "misfiled.csv"),
        treatment="therapy",
        outcome="recovery",
        treatment_proxies=["referral_urgency", "carer_concern"],
        outcome_proxies=["grip_strength", "walking_speed"],
        covariates=["age", "sex"],
    )
except Refusal as refusal:
    result = refusal.result
    print(f"Proxies of the wrong patients: {result.status}\n  {result.reason}\n  {result.remedy}")
