"""`proximal-jax estimate`."""

import json
import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

import proximal_jax
from proximal_jax.analysis.estimator import admit
from proximal_jax.analysis.gated import check_support
from proximal_jax.analysis.result import Refusal, Result
from proximal_jax.files import write_atomically
from proximal_jax.study.files import read_table, spelled_as
from proximal_jax.study.study import build_study
from proximal_jax.views.cli import REFUSED

_LISTS = ("treatment_proxies", "outcome_proxies", "covariates", "modifiers")


def _check_output(path: Path, inputs: list[Path | None]) -> None:
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"--effects {path} would overwrite an input. Choose another name.")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise ValueError(f"--effects {path} must name a file in a folder that exists.")


def _estimate(arguments: Namespace) -> Result:
    lists = {role: getattr(arguments, role) for role in _LISTS}
    if lists["modifiers"]:
        lists["modifiers"] = spelled_as(lists["modifiers"], lists["covariates"] or ())
    given = (
        (role, getattr(arguments, role)) for role in ("treatment", "outcome", "clusters", "weights")
    )
    singles = {role: name for role, name in given if name is not None}
    table = read_table(
        arguments.file, [*singles.values(), *(n for x in lists.values() for n in x or ())]
    )
    roles = singles | lists | {"treated": arguments.treated}
    if arguments.dry_run:
        study = build_study(table, **roles)
        return check_support(study, admit(study, arguments.method))[1]

    print(f"Estimating from {len(table):,} rows.", file=sys.stderr)
    is_network = arguments.method == "network"
    model = (
        proximal_jax.ProximalFM(arguments.checkpoint) if is_network else proximal_jax.ProximalCATE()
    )
    model.fit(table, **roles)
    if arguments.effects:
        lower, upper = model.predict_interval(table, level=0.9).T
        effects = {"effect": model.predict(table), "credible_05": lower, "credible_95": upper}
        write_atomically(arguments.effects, pd.DataFrame(effects, table.index).to_csv().encode())
    return model.result_


def run(arguments: Namespace) -> int:
    if arguments.method == "network" and (arguments.clusters or arguments.weights):
        raise ValueError(
            "The network takes no --clusters or --weights. Leave out --method network."
        )
    if arguments.method != "network" and arguments.checkpoint:
        raise ValueError(
            "--checkpoint needs --method network: the blend is fitted to the shipped weights."
        )
    if arguments.effects:
        _check_output(arguments.effects, [arguments.file, arguments.checkpoint])
    try:
        result = _estimate(arguments)
    except Refusal as refusal:
        result = refusal.result
    report = result.to_dict()
    if arguments.dry_run and not result.reason:
        report["status"] = None  # Passing the checks is not yet an answer.
    print(json.dumps(report) if arguments.json else result.summary())
    return REFUSED if result.reason else 0
