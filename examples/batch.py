"""Several analyses of one table, side by side. A refusal is one more row, and stops nothing."""

from dataclasses import asdict, replace

import pandas as pd

from proximal_jax import Assumptions, StaticQuery, analyze, read_query, read_table
from proximal_jax.data import CASES

patients = read_table(CASES.parent / "demo.csv")
proximal, _ = read_query(CASES / "therapy.toml")
static = StaticQuery(treatment="therapy", outcome="recovery", covariates=["age", "sex"])
proxies = [*proximal.treatment_proxies, *proximal.outcome_proxies]
nothing_hidden = Assumptions(hidden_confounding=False)  # Untrue here, and no test can tell.

analyses = {
    "all four proxies": (proximal, None),
    "one proxy in each role": (
        replace(proximal, treatment_proxies=["carer_concern"], outcome_proxies=["grip_strength"]),
        None,
    ),
    "proxies as covariates": (replace(static, covariates=["age", "sex", *proxies]), nothing_hidden),
    "frailty ignored": (static, nothing_hidden),
    "frailty admitted, no proxies": (static, Assumptions(hidden_confounding=True)),
}
rows = {}
for name, (query, declared) in analyses.items():
    result = analyze(patients, query, declared)
    rows[name] = {"status": result.status} | (asdict(result.effect) if result.effect else {})

comparison = pd.DataFrame.from_dict(rows, orient="index")
print(comparison.round(2).to_string(na_rep=""))
print(f"\nThe true effect is {patients.true_effect.mean():.2f}.")
