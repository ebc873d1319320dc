"""What a training run looked like, and the plotting that the prior's audits share with it."""

from experiments.diagnostics.run import plot_run

__all__ = ["plot_run"]
