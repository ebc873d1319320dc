"""Average effects with nothing hidden: a randomised trial, and a table of every confounder."""

from proximal_jax import Assumptions, StaticQuery, analyze, read_table
from proximal_jax.data import CASES

# The drug was given by lot, and truly lowers blood pressure by 8.
trial = analyze(
    read_table(CASES / "trial.csv"),
    StaticQuery(
        treatment="arm",
        treated="drug",
        outcome="pressure_after",
        covariates=["age", "weight", "pressure_before"],
    ),
    Assumptions(randomised=True),
)
print(trial, end="\n\n")

# People chose to enrol, for reasons that the table records. Training truly adds 2 to earnings.
training = analyze(
    read_table(CASES / "training.csv"),
    StaticQuery(
        treatment="training",
        outcome="earnings",
        covariates=["age", "schooling", "earlier_earnings"],
    ),
    Assumptions(hidden_confounding=False),
)
print(training)
