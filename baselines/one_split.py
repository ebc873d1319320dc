"""The CWFM paper's regime baseline: a linear model with at most one split, chosen by BIC."""

import numpy as np

from proximal_jax.study.regime import RegimeStudy

_QUANTILES = np.linspace(0.2, 0.8, 7)


def one_split(study: RegimeStudy) -> str | None:
    """The covariate that it splits on, if any."""
    x, y = study.covariates, study.outcome
    lines = np.column_stack([np.ones(len(y)), x])

    def bic(design: np.ndarray, extra: int) -> float:
        slopes, _, rank, _ = np.linalg.lstsq(design, y)
        return len(y) * np.log(np.mean((y - design @ slopes) ** 2)) + (rank + extra) * np.log(
            len(y)
        )

    splits = [
        (bic(np.hstack([lines, lines * (x[:, [j]] > cut)]), 1), study.name(j))
        for j in study.candidates
        for cut in np.quantile(x[:, j], _QUANTILES)
    ]
    score, name = min(splits, default=(np.inf, None))
    return name if score < bic(lines, 0) else None
