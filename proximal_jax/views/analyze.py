"""`proximal-jax analyze`."""

import json
from argparse import Namespace
from dataclasses import replace

from proximal_jax.analysis.query_file import ROLES, SUBSETS, read_query
from proximal_jax.analysis.questions import analyze
from proximal_jax.study import frames
from proximal_jax.study.files import read_table, spelled_as
from proximal_jax.views.cli import REFUSED


def run(arguments: Namespace) -> int:
    query, assumptions = read_query(arguments.query)
    given = {
        name: frames.listed(x)
        for name, x in vars(query).items()
        if name in ROLES + SUBSETS and x is not None
    }
    subsets = {
        name: spelled_as(given[name], given.get("covariates", []))
        for name in SUBSETS
        if name in given
    }
    names = [name for role in ROLES for name in given.get(role, [])]
    table = read_table(arguments.file, names) if names else None
    result = analyze(table, replace(query, **subsets), assumptions)  # type: ignore[arg-type]
    print(json.dumps(result.to_dict()) if arguments.json else result.summary())
    return REFUSED if result.reason else 0
