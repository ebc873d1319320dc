"""The `proximal-jax` command. Exit 0 is an answer, 2 bad input and 3 a refusal."""

import argparse
import gc
import os
import warnings
from importlib import import_module, metadata
from pathlib import Path

from proximal_jax.views.terminal import print_notice

BAD_INPUT, REFUSED = 2, 3


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="proximal-jax", description="Treatment effects under hidden confounding, from proxies."
    )
    parser.add_argument("--version", action="version", version=metadata.version("proximal-jax"))
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "demo", help="compare the truth, a naive estimate and ours on a simulated table"
    )
    analyze = commands.add_parser(
        "analyze", help="answer a query of any class, given in a TOML file"
    )
    analyze.add_argument(
        "--query",
        required=True,
        type=Path,
        metavar="QUERY.toml",
        help="the question and what you declare",
    )
    estimate = commands.add_parser("estimate", help="estimate a treatment's effect from proxies")
    for command in (analyze, estimate):
        command.add_argument("file", type=Path, help="CSV, TSV, Excel, Parquet or Stata")
        command.add_argument(
            "--json", action="store_true", help="print the result as one JSON object"
        )
        command.add_argument(
            "--report", type=Path, metavar="OUT.html", help="write a self-contained HTML report"
        )
    app = commands.add_parser("app", help="analyse tables in your browser, on this machine only")
    app.add_argument("--port", type=int, help="default: 8501 if it is free; 0 is any free port")
    app.add_argument(
        "--no-browser", dest="browser", action="store_false", help="only print the address"
    )

    roles = estimate.add_argument_group("columns")
    roles.add_argument("--treatment", required=True, metavar="COLUMN", help="holds the two arms")
    roles.add_argument(
        "--treated", metavar="VALUE", help="the treated arm, unless it is 1, true or yes"
    )
    roles.add_argument("--outcome", required=True, metavar="COLUMN", help="numeric, or yes and no")
    for name, description in {
        "treatment-proxies": "signs of the hidden confounder that do not affect the outcome",
        "outcome-proxies": "signs of the hidden confounder that are not linked to the treatment",
        "covariates": "measured confounders, which may be text and have missing values",
        "modifiers": "the covariates that --effects varies with (default: all)",
    }.items():
        roles.add_argument(
            f"--{name}",
            nargs="+",
            action="extend",
            required="proxies" in name,
            metavar="COLUMN",
            help=description,
        )
    roles.add_argument("--clusters", metavar="COLUMN", help="a label that dependent rows share")
    roles.add_argument("--weights", metavar="COLUMN", help="positive sampling weights")

    estimate.add_argument(
        "--method",
        choices=["default", "network"],
        default="default",
        help="the blend of all experts, or the pretrained network alone",
    )
    estimate.add_argument(
        "--checkpoint", type=Path, help="for --method network: weights in place of the shipped ones"
    )
    estimate.add_argument(
        "--effects",
        type=Path,
        metavar="OUT.csv",
        help="write each row's effect and 90%% credible interval",
    )
    estimate.add_argument(
        "--dry-run", action="store_true", help="run the checks on the table, and estimate nothing"
    )
    return parser


def command_line() -> int:
    """The process is ours here, so it may be tuned for a quick start."""
    # JAX 0.11 compiles twice as fast without these emitters, and only this flag turns them off.
    options = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true"
    os.environ.setdefault("XLA_FLAGS", options)
    gc.set_threshold(200_000)  # Imports make many objects, and next to no garbage.
    code = main()
    gc.freeze()
    return code


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    # Each command imports what it needs, so that help and mistakes in the options come at once.
    command = import_module(f"proximal_jax.views.{arguments.command}")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_notice("warning", message)
            return command.run(arguments)
    except (ValueError, OSError) as error:
        print_notice("error", error)
        return BAD_INPUT
