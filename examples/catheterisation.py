"""Does right-heart catheterisation change the days that a patient survives, out of 30?

    python examples/catheterisation.py rhc.csv

The SUPPORT study's table is available from http://hbiostat.org/data, courtesy of the Vanderbilt
University Department of Biostatistics.
"""

import sys

import pandas as pd

from proximal_jax import ProximalCATE

COVARIATES = """age edu das2d3pc surv2md1 aps1 scoma1 wtkilo1 temp1 meanbp1 resp1 hrt1 wblc1 sod1
    pot1 crea1 bili1 alb1 cardiohx chfhx dementhx psychhx chrpulhx renalhx liverhx gibledhx malighx
    immunhx transhx amihx sex dnr1 resp card neuro gastr renal meta hema seps trauma ortho cat1 cat2
    ca race income ninsclas"""
ROLES = {
    "treatment": "swang1",
    "treated": "RHC",
    "treatment_proxies": ["pafi1", "paco21"],
    "outcome_proxies": ["ph1", "hema1"],
    "covariates": COVARIATES.split(),
}


def main(path: str) -> None:
    table = pd.read_csv(path)
    table["wtkilo1"] = table["wtkilo1"].mask(table["wtkilo1"] == 0)  # Zero stands for not weighed.

    model = ProximalCATE().fit(table, outcome="t3d30", **ROLES)
    print(model.result_.summary())
    for title, found in {
        "By age": model.subgroups("age", cuts=[50, 65, 80]),
        "By do-not-resuscitate order": model.subgroups("dnr1"),
        "Best linear projection": model.projection(["age", "aps1", "sex"]),
    }.items():
        print(f"\n{title}, with 95% intervals\n{found.round(3)}")

    risk = ProximalCATE().fit(table, outcome="dth30", **ROLES).ate()
    print(
        f"\nRisk of death by day 30: {risk.estimate:+.3f} ({risk.lower:+.3f} to {risk.upper:+.3f})"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
