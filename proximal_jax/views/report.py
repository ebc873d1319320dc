"""One HTML file that holds a whole analysis, runs no script and asks for nothing else."""

import platform
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from proximal_jax.analysis.result import Result
from proximal_jax.files import write_atomically
from proximal_jax.router.calibration import read_calibration
from proximal_jax.views import gallery
from proximal_jax.views.description import describe
from proximal_jax.views.findings import Findings, checksums
from proximal_jax.views.markup import templates
from proximal_jax.views.outputs import check_outputs

__all__ = ["write_report"]

_PACKAGES = ("proximal-jax", "jax", "flax", "numpy", "scipy", "pandas", "scikit-learn")
_MOST_CURVES = 4


def learned_checksums(result: Result) -> dict[str, str]:
    """Of the learned parts that had a say."""
    found, shipped = result.diagnostics, read_calibration()
    # The network joins a blend only if it is the one that the calibration names.
    is_blended = "network" in result.experts and found.get("calibration_sha256") == shipped.sha256
    named = {
        "Network weights": shipped.weights_sha256 if is_blended else found.get("weights_sha256"),
        "Router weights": found.get("router", {}).get("weights_sha256"),
        "Calibration": found.get("calibration_sha256"),
    }
    return {name: digest for name, digest in named.items() if digest}


def render(findings: Findings, inputs: dict[str, str]) -> bytes:
    """`inputs` has the checksum of each file that was read."""
    pictures = gallery.Gallery(findings)
    curves = [*map(pictures.curve, pictures.modifiers[:_MOST_CURVES])]
    if curves and hasattr(findings.model, "posterior"):
        curves.append(gallery.posterior(findings.model, findings.table))
    versions = (f"{name} {metadata.version(name)}" for name in _PACKAGES)
    page = templates.get_template("report.html").render(
        said=describe(findings.to_dict()),
        curves=curves,
        n_left_out=len(pictures.modifiers[_MOST_CURVES:]),
        support=pictures.support,
        forest=pictures.forest,
        checksums=inputs | learned_checksums(findings.result),
        versions=", ".join([*versions, f"Python {platform.python_version()}"]),
    )
    return page.encode()


def write_report(
    path: str | Path, analysis: Any, table: Any = None, *, inputs: Sequence[str | Path] = ()
) -> None:
    """Write an answer, or a refusal, as one self-contained HTML file. It holds no rows.

    Args:
        path: The file to write, whole or not at all.
        analysis: What `analyze` returned, or a fitted `ProximalCATE` or `ProximalFM`.
        table: With a fitted estimator, the rows whose range its effects are drawn over.
        inputs: Files whose checksums are to be recorded, such as the table's.
    """
    sources = [*map(Path, [inputs] if isinstance(inputs, str | Path) else inputs)]
    check_outputs({"The report": Path(path)}, sources)
    if isinstance(analysis, Result):
        findings = Findings(analysis)
    else:
        check_is_fitted(analysis, "result_")
        findings = Findings(analysis.result_, analysis, table)
    write_atomically(Path(path), render(findings, checksums(sources)))
