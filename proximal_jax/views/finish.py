"""How `estimate` and `analyze` both end."""

import json
from argparse import Namespace
from pathlib import Path

from proximal_jax.files import write_atomically
from proximal_jax.views.cli import REFUSED
from proximal_jax.views.findings import Findings, checksums
from proximal_jax.views.terminal import print_summary, progress


def finish(arguments: Namespace, findings: Findings, inputs: list[Path]) -> int:
    """Write the report, print the result and give the exit code."""
    if arguments.report:
        with progress("Writing the report"):
            # Only a report needs matplotlib and Jinja2, which are slow to import.
            from proximal_jax.views.report import render

            write_atomically(arguments.report, render(findings, checksums(inputs)))
    result = findings.result.to_dict()
    if getattr(arguments, "dry_run", False) and not result["reason"]:
        result["status"] = None  # Passing the checks is not yet an answer.
    if arguments.json:
        print(json.dumps(result))
    else:
        print_summary(result)
    return REFUSED if result["reason"] else 0
