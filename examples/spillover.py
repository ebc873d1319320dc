"""Do vaccinated contacts keep a person well? With three of four, and not one, the truth is -1.5."""

from proximal_jax import Assumptions, SpilloverQuery, analyze, read_table
from proximal_jax.data import CASES

query = SpilloverQuery(
    treatment="vaccinated",
    outcome="sick_days",
    covariates=["age"],
    clusters="village",
    unit="person",
    edges=read_table(CASES / "contacts.csv"),  # One row for each pair of people who meet.
    contrast=(0.25, 0.75),  # The fraction of a person's contacts who are vaccinated.
)
result = analyze(read_table(CASES / "vaccination.csv"), query, Assumptions(randomised=True))
print(result)
