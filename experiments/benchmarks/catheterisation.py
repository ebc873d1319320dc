"""The catheterisation table's roles. As a script, what a user of EconML would run on its file."""

import sys

_COVARIATES = """age edu das2d3pc surv2md1 aps1 scoma1 wtkilo1 temp1 meanbp1 resp1 hrt1 wblc1 sod1
    pot1 crea1 bili1 alb1 cardiohx chfhx dementhx psychhx chrpulhx renalhx liverhx gibledhx malighx
    immunhx transhx amihx sex dnr1 resp card neuro gastr renal meta hema seps trauma ortho cat1 cat2
    ca race income ninsclas"""
TREATMENT, TREATED, OUTCOME = "swang1", "RHC", "t3d30"
TREATMENT_PROXIES, OUTCOME_PROXIES = ["pafi1", "paco21"], ["ph1", "hema1"]
COVARIATES = _COVARIATES.split()
OPTIONS = [
    *("--treatment", TREATMENT, "--treated", TREATED, "--outcome", OUTCOME),
    *("--treatment-proxies", *TREATMENT_PROXIES, "--outcome-proxies", *OUTCOME_PROXIES),
    *("--covariates", *COVARIATES),
]


def causal_forest(path: str) -> None:
    import pandas as pd
    from econml.dml import CausalForestDML

    table = pd.read_csv(path)
    model = CausalForestDML(discrete_treatment=True, random_state=0).fit(
        table[OUTCOME],
        (table[TREATMENT] == TREATED).astype(int),
        X=pd.get_dummies(table[COVARIATES], drop_first=True, dtype=float),
        W=table[TREATMENT_PROXIES + OUTCOME_PROXIES],
    )
    # The fit has already made this average, so it is the peer's quickest interval.
    print(model.ate_, model.ate__inference().conf_int())


if __name__ == "__main__":
    causal_forest(sys.argv[1])
