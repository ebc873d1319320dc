"""`proximal-jax app`: a Streamlit client of `analyze`, for this machine alone."""

from proximal_jax.views.app.server import run

__all__ = ["run"]
