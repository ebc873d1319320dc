"""The page. Streamlit runs this file again at each click."""

import streamlit as st

from proximal_jax.views.app import analyze_view, atlas_view, compare_view, diagnostics_view, show
from proximal_jax.views.app.form import ask

st.set_page_config("proximal-jax", layout="wide", initial_sidebar_state=380)
show.style()
with st.sidebar:
    form = ask()
# Tabs, unlike pages, keep the upload and the form while another view is open.
analyze, compare, atlas, diagnostics = st.tabs(
    ["Analyze", "Compare", "Benchmark Atlas", "Model Diagnostics"]
)
with analyze:
    analyze_view.draw(form)
with compare:
    compare_view.draw()
with diagnostics:
    diagnostics_view.draw()
with atlas:
    atlas_view.draw()
