"""Does a mechanism change at a threshold? One table where it does, and one that only looks so."""

import numpy as np
import pandas as pd

from proximal_jax import RegimeQuery, analyze

rng = np.random.default_rng(0)
x = pd.DataFrame(rng.normal(size=(600, 5)), columns=["x1", "x2", "x3", "x4", "x5"])
noise = 0.5 * rng.normal(size=len(x))
query = RegimeQuery(outcome="y", covariates=[*x])


def lines_either_side(table: pd.DataFrame, is_above: pd.Series) -> tuple[pd.Series, float]:
    """How the least-squares slopes differ across a cut, and the share of variance explained."""
    slopes, errors = [], []
    for _, side in table.groupby(is_above):
        design = side[[*x]].assign(intercept=1.0)
        slopes.append(pd.Series(np.linalg.lstsq(design, side.y)[0], design.columns))
        errors.append(side.y - design @ slopes[-1])
    return (slopes[1] - slopes[0])[[*x]], 1 - pd.concat(errors).var() / table.y.var()


# A real change: where x5 passes 0, the slope on x1 rises by 1.5 and that on x2 falls by 1.
switching = x.assign(y=x.x1 + x.x2 + (x.x5 > 0) * (1.5 * x.x1 - x.x2) + noise)
found = analyze(switching, query).regime
print(f"Two regimes: {found.variable} divides them at {found.threshold:.2f}.")
print(f"The slopes that change are on {' and '.join(found.slopes)}.")
changes, _ = lines_either_side(switching, switching[found.variable] > found.threshold)
print(pd.DataFrame({"estimated change": changes.round(2), "true change": [1.5, -1, 0, 0, 0]}))

# The trap: a parabola has one mechanism throughout, yet a line on each side of its vertex fits it
# well. A search that knew only lines would report a regime, and its good fit would hide the error.
# `analyze` lets the model without a split bend, so a split must beat the curve.
curved = x.assign(y=x.x1**2 + x.x2 + noise)
changes, explained = lines_either_side(curved, curved.x1 > 0)
print(f"\nOne parabola: two lines explain {explained:.0%}, with slopes {changes.x1:.1f} apart.")
smooth = analyze(curved, query).regime
print(f"Does analyze report a change? {smooth.changes}")
