"""Fit the default estimator's blend and interval constants, for the shipped weights."""

from dataclasses import replace
from pathlib import Path

import tyro

from experiments import command
from experiments.calibration import fitting
from experiments.calibration.records import collect
from proximal_jax.files import write_atomically
from proximal_jax.router.blend import BlendRule
from proximal_jax.router.calibration import SHIPPED, Calibration
from proximal_jax.weights.store import load_weights


def calibrate(
    output: Path = SHIPPED,
    sizes: tuple[int, ...] = (64, 128, 512, 2048, 8192),
    tables: tuple[int, ...] = (240, 480, 480, 240, 48),
    network_rows: int = 2048,
) -> None:
    """Fit the blend on one stream of simulated tables, and the intervals on another.

    Half of each stream comes from the prior, and half from the validation mechanisms.

    Args:
        output: The file to write. By default, the package's own.
        sizes: Numbers of rows, in rising order. Constants are interpolated between them.
        tables: How many tables each stream has at each size.
        network_rows: The longest table on which the network takes part, within its capacity.
    """
    if len(sizes) != len(tables) or sorted({*sizes}) != [*sizes] or min(tables) < 2:
        raise ValueError("Give rising --sizes, and for each a number of --tables of at least 2.")
    weights = load_weights()
    most = replace(weights.card.capacity, rows=min(weights.card.capacity.rows, network_rows))
    blank = Calibration(weights.sha256, vars(most), BlendRule({}, {}), {}, {})
    plan = dict(zip(sizes, tables, strict=True))
    tuning, calibrating = (collect(stream, plan, blank) for stream in ("tuning", "calibration"))
    rule = fitting.fit_rule([record for records in tuning.values() for record in records])
    widths = fitting.fit_strata(rule, calibrating)
    fitted = replace(blank, rule=rule, widths=widths, fitted_on={"sizes": sizes, "tables": tables})
    write_atomically(output, fitted.to_json().encode())
    print(fitting.report(rule, calibrating))


if __name__ == "__main__":
    command.run(lambda: tyro.cli(calibrate))
