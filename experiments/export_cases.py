"""Write the app's simulated cases into the package: a table and a query file for each."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tomli_w
import tyro
from scipy.special import expit

from experiments import command
from experiments.designs.demo import demo_table
from proximal_jax.data import CASES
from proximal_jax.files import write_atomically

_DEMO = "../demo.csv"
_MEASURED = {"hidden_confounding": False}


class Case(NamedTuple):
    title: str
    story: str
    query: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    """By file name, with the units' own first. With none, the case uses the demo's."""


def _therapy_query() -> dict[str, Any]:
    return {
        "class": "proximal",
        "treatment": "therapy",
        "outcome": "recovery",
        "treatment_proxies": ["referral_urgency", "carer_concern"],
        "outcome_proxies": ["grip_strength", "walking_speed"],
        "covariates": ["age", "sex"],
    }


def _static_query(treatment: str, outcome: str, table: pd.DataFrame) -> dict[str, Any]:
    covariates = [name for name in table if name not in (treatment, outcome)]
    return {"class": "static", "treatment": treatment, "outcome": outcome, "covariates": covariates}


def therapy(_: np.random.Generator) -> Case:
    return Case(
        "Proximal: a therapy, and unrecorded frailty",
        "Frail patients get the therapy more often and recover less, but nobody recorded frailty. "
        "Two referral notes and two bedside tests reflect it. The true effect averages "
        f"{demo_table().true_effect.mean():.1f}, and falls with age.",
        _therapy_query(),
        {},
    )


def training(rng: np.random.Generator, n: int = 500) -> Case:
    age, schooling = rng.integers(20, 60, n), rng.integers(9, 19, n)
    earlier = 28 + 1.2 * (schooling - 13) - ((age - 45) / 9) ** 2 + 5 * rng.normal(size=n)
    trained = rng.random(n) < expit(-(earlier - 27) / 8 - (age - 40) / 30)
    table = pd.DataFrame({"age": age, "schooling": schooling, "earlier_earnings": earlier})
    table["training"] = np.where(trained, "yes", "no")
    table["earnings"] = 6 + 0.8 * earlier + 0.3 * schooling + 2 * trained + rng.normal(0, 3, n)
    return Case(
        "Static: job training, with measured confounders",
        "Younger people who earned less are likelier to enrol, and the table records all that "
        "decides it. Training truly adds 2.0 to earnings.",
        _static_query("training", "earnings", table) | {"assumptions": _MEASURED},
        {"training.csv": table},
    )


def trial(rng: np.random.Generator, n: int = 120) -> Case:
    age, before, drug = rng.integers(35, 80, n), rng.normal(150, 12, n), rng.permutation(n) % 2
    table = pd.DataFrame({"age": age, "weight": rng.normal(82, 13, n), "pressure_before": before})
    table["arm"] = np.where(drug, "drug", "placebo")
    table["pressure_after"] = 35 + 0.7 * before + 0.1 * age - 8 * drug + rng.normal(0, 7, n)
    return Case(
        "Static: a small randomised trial",
        "Half the patients were given a drug, by lot. Its true effect on blood pressure is -8.0.",
        _static_query("arm", "pressure_after", table)
        | {"treated": "drug", "assumptions": {"randomised": True}},
        {"trial.csv": table},
    )


def vaccination(rng: np.random.Generator, n: int = 400, village: int = 10) -> Case:
    home, person = np.divmod(np.arange(n), village)
    # Each village is a ring, on which a person meets the two to either side.
    ahead = np.array([village * home + (person + step) % village for step in (1, 2, -1, -2)])
    age, vaccinated = rng.integers(18, 85, n), rng.integers(2, size=n)
    exposure = vaccinated[ahead].mean(axis=0)
    days = 9 + 0.04 * age - 2 * vaccinated - 3 * exposure + rng.normal(0, 1.2, n)
    table = pd.DataFrame(
        {"person": range(n), "village": home, "age": age, "vaccinated": vaccinated}
    )
    edges = pd.DataFrame({"source": np.tile(range(n), 2), "target": ahead[:2].ravel()})
    query = {
        "class": "spillover",
        "treatment": "vaccinated",
        "outcome": "sick_days",
        "covariates": ["age"],
        "clusters": "village",
        "unit": "person",
        "edges": "contacts.csv",
        "contrast": [0.25, 0.75],
        "assumptions": {"randomised": True},
    }
    return Case(
        "Spillover: vaccinated neighbours",
        "Vaccines were given by lot, and each person has four contacts. With three of them "
        "vaccinated, and not one, a person truly has 1.5 fewer sick days.",
        query,
        {"vaccination.csv": table.assign(sick_days=days), "contacts.csv": edges},
    )


def machines(rng: np.random.Generator, n: int = 400) -> Case:
    heat, load, speed = rng.uniform(40, 95, n), rng.normal(50, 12, n), rng.normal(30, 5, n)
    wear = 0.05 * heat + 0.2 * speed + (0.1 + 0.25 * (heat > 70)) * (load - 40) + rng.normal(size=n)
    table = pd.DataFrame({"temperature": heat, "load": load, "speed": speed, "wear": 10 + wear})
    return Case(
        "Regime: wear in hot machines",
        "Above a temperature of 70 the lubricant fails, and load wears a bearing much faster.",
        {"class": "regime", "outcome": "wear", "covariates": ["temperature", "load", "speed"]},
        {"machines.csv": table},
    )


def no_proxies(_: np.random.Generator) -> Case:
    roles = {"treatment": "therapy", "outcome": "recovery", "covariates": ["age", "sex"]}
    return Case(
        "Refusal: a hidden confounder, and no proxies",
        "The therapy's table again. Frailty is declared to be unmeasured, and nothing stands in "
        "for it, so no adjustment can give the effect.",
        {"class": "static", **roles, "assumptions": {"hidden_confounding": True}},
        {},
    )


def no_overlap(rng: np.random.Generator, n: int = 300) -> Case:
    score, income = rng.normal(60, 12, n), rng.normal(45, 10, n)
    awarded = (score + rng.normal(size=n) > 62).astype(int)
    table = pd.DataFrame({"exam_score": score, "family_income": income, "scholarship": awarded})
    table["final_grade"] = 20 + 0.6 * score + 0.1 * income + 3 * awarded + rng.normal(0, 5, n)
    return Case(
        "Refusal: arms that do not overlap",
        "An exam all but decides who gets the scholarship, so few students have a like student in "
        "the other arm.",
        _static_query("scholarship", "final_grade", table) | {"assumptions": _MEASURED},
        {"scholarships.csv": table},
    )


def idle_proxies(rng: np.random.Generator, n: int = 300) -> Case:
    table = demo_table(n).drop(columns="true_effect")
    for name in _therapy_query()["treatment_proxies"]:
        table[name] = rng.permutation(table[name])
    return Case(
        "Refusal: proxies that say nothing",
        "A study of the therapy whose referral notes were filed under the wrong patients, and so "
        "no longer reflect frailty.",
        _therapy_query(),
        {"misfiled.csv": table},
    )


_MAKERS: list[Callable[[np.random.Generator], Case]] = [
    therapy,
    training,
    trial,
    vaccination,
    machines,
    no_proxies,
    no_overlap,
    idle_proxies,
]


def export(output: Path = CASES) -> None:
    """Simulate every case.

    Args:
        output: The folder to write. By default, the package's own.
    """
    output.mkdir(parents=True, exist_ok=True)
    index = {}
    for seed, make in enumerate(_MAKERS):
        case = make(np.random.default_rng(seed))
        for name, table in case.tables.items():
            write_atomically(output / name, table.round(2).to_csv(index=False).encode())
        write_atomically(output / f"{make.__name__}.toml", tomli_w.dumps(case.query).encode())
        table_name = next(iter(case.tables), _DEMO)
        index[make.__name__] = {"title": case.title, "story": case.story, "table": table_name}
    write_atomically(output / "index.json", f"{json.dumps(index, indent=1)}\n".encode())
    print(f"{len(index)} cases are in {output}.")


if __name__ == "__main__":
    command.run(lambda: tyro.cli(export))
