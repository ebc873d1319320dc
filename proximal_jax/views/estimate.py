"""`proximal-jax estimate`."""

from argparse import Namespace
from typing import Any

import pandas as pd

import proximal_jax
from proximal_jax.analysis.estimator import admit
from proximal_jax.analysis.gated import check_support
from proximal_jax.analysis.result import Refusal
from proximal_jax.files import write_atomically
from proximal_jax.study.files import read_table, spelled_as
from proximal_jax.study.study import build_study
from proximal_jax.views.findings import Findings, fit
from proximal_jax.views.finish import finish
from proximal_jax.views.outputs import check_outputs
from proximal_jax.views.terminal import print_notice, progress

_LISTS = ("treatment_proxies", "outcome_proxies", "covariates", "modifiers")


def _read(arguments: Namespace) -> tuple[pd.DataFrame, dict[str, Any]]:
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
    return table, singles | lists | {"treated": arguments.treated}


def _estimate(arguments: Namespace, table: pd.DataFrame, roles: dict[str, Any]) -> Findings:
    if arguments.dry_run:
        study = build_study(table, **roles)
        try:
            return Findings(check_support(study, admit(study, arguments.method))[1])
        except Refusal as refusal:
            return Findings(refusal.result)
    if arguments.method == "network":
        return fit(proximal_jax.ProximalFM(arguments.checkpoint), table, roles)
    return fit(proximal_jax.ProximalCATE(), table, roles)


def run(arguments: Namespace) -> int:
    if arguments.method == "network" and (arguments.clusters or arguments.weights):
        raise ValueError(
            "The network takes no --clusters or --weights. Leave out --method network."
        )
    if arguments.method != "network" and arguments.checkpoint:
        raise ValueError(
            "--checkpoint needs --method network: the blend is fitted to the shipped weights."
        )
    inputs = [path for path in (arguments.file, arguments.checkpoint) if path and path.is_file()]
    check_outputs({"--effects": arguments.effects, "--report": arguments.report}, inputs)
    with progress(f"Reading {arguments.file.name}"):
        table, roles = _read(arguments)
    with progress(f"{'Checking' if arguments.dry_run else 'Estimating from'} {len(table):,} rows"):
        findings = _estimate(arguments, table, roles)
    if arguments.effects and findings.model is not None:
        with progress("Writing each row's effect"):
            write_atomically(arguments.effects, findings.effects_csv())
    elif arguments.effects and arguments.effects.exists():
        print_notice("warning", f"Nothing was estimated: {arguments.effects} is an older file.")
    return finish(arguments, findings, inputs)
