"""`proximal-jax demo`."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from proximal_jax import ProximalCATE

TABLE = Path(__file__).parents[1] / "data" / "demo.csv"
_STORY = """\
A simulated study of {n:,} patients. Frail patients get the therapy more often and recover less,
but nobody recorded frailty. Two referral notes and two bedside tests reflect it.
"""


def run(_: Namespace) -> int:
    table = pd.read_csv(TABLE)
    print(_STORY.format(n=len(table)), flush=True)
    model = ProximalCATE().fit(
        table,
        treatment="therapy",
        outcome="recovery",
        treatment_proxies=["referral_urgency", "carer_concern"],
        outcome_proxies=["grip_strength", "walking_speed"],
        covariates=["age", "sex"],
    )
    table["ours"] = model.predict(table)
    print(f"{'Effect on recovery':22}{'truth':>8}{'naive':>8}{'ours':>8}")
    for name, rows in {
        "all patients": table,
        "under 65": table[table.age < 65],
        "65 and over": table[table.age >= 65],
    }.items():
        naive = rows.groupby("therapy").recovery.mean().diff().iloc[-1]
        print(f"{name:22}{rows.true_effect.mean():8.1f}{naive:8.1f}{rows.ours.mean():8.1f}")
    average = model.ate()
    print(f"\nFor all patients, our 95% interval is {average.lower:.1f} to {average.upper:.1f}.")
    print("The naive estimate is the difference between the treated and the untreated.")
    return 0
