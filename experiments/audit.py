"""Audit a prior's overlap, exclusion, confounding and proxies, beside the paper's figures."""

import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

import tyro

from experiments import command
from experiments.audits.collect import collect
from experiments.audits.datasets import Source
from experiments.audits.figures import audit_figures
from experiments.audits.galleries import galleries
from experiments.audits.report import report
from experiments.configuration import read_config
from experiments.diagnostics.canvas import save_figures
from experiments.pretraining.config import PretrainingConfig
from prior import FamilyWeights
from prior.sampler import FAMILIES
from proximal_jax.compilation import private_cache
from proximal_jax.files import write_atomically

_GALLERY_ROWS = 6


def audit(
    config: str = "paper",
    family: Literal["paper", "structured"] | None = None,
    datasets: int = 1024,
    regressed: int | None = None,
    rows: int = 1024,
    seed: int = 0,
    output: Path | None = None,
) -> None:
    """Audit a prior as in appendix B.3, and draw its galleries. The same command resumes.

    Args:
        config: A config of experiments.train, of which only the prior is used.
        family: Audit this family alone, in place of the config's mixture.
        datasets: How many to draw.
        regressed: How many of them get the regressions, which take seconds each. By default, all.
        rows: Rows in each dataset.
        seed: Of the datasets.
        output: A folder for report.md and the figures. By default, runs/audit-CONFIG[-FAMILY].
    """
    regressed = datasets if regressed is None else regressed
    if datasets < 1 or not 0 <= regressed <= datasets:
        raise ValueError(
            f"An audit needs a dataset, and 0 <= regressed <= datasets, "
            f"got regressed={regressed} and datasets={datasets}."
        )
    prior = read_config(PretrainingConfig, config).prior
    if family:
        prior = replace(prior, families=FamilyWeights(**{x: float(x == family) for x in FAMILIES}))
    source = Source(prior, rows, seed)
    output = output or Path("runs", "-".join(filter(None, ["audit", Path(config).stem, family])))
    with private_cache():
        records = collect(source, datasets, regressed, output)
        shown = [*islice(filter(None, map(source.draw, range(datasets))), _GALLERY_ROWS)]
    text = report(records, datasets, rows)
    write_atomically(output / "report.md", text.encode())
    print(text, end="")
    save_figures(audit_figures(records, prior.propensity_floor) | galleries(shown), output)
    print(f"The report and the figures are in {output}.", file=sys.stderr)


if __name__ == "__main__":
    command.run(lambda: tyro.cli(audit))
