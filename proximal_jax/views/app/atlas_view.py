"""Benchmark Atlas: stored results. Nothing is run here."""

import pandas as pd
import streamlit as st

from proximal_jax.data import ATLAS

_OURS = "ProximalCATE|ProximalFM|analyze|[Rr]outer|CWFM"


@st.cache_data(show_spinner=False)
def _read() -> pd.DataFrame:
    # A method may be called "null".
    options = {"dtype": str, "keep_default_na": False}
    files = sorted(ATLAS.glob("*.csv"), key=lambda path: path.stem != "proximal")
    atlas = pd.concat(pd.read_csv(path, **options) for path in files)
    return atlas.assign(value=pd.to_numeric(atlas["value"], errors="coerce")).dropna()


def _choose(place: st.delta_generator.DeltaGenerator, lines: pd.DataFrame, by: str) -> pd.DataFrame:
    return lines[lines[by] == place.selectbox(by.capitalize(), lines[by].unique(), key=by)]


def _ranking(lines: pd.DataFrame) -> None:
    metric, values = lines["metric"].iloc[0], lines["value"]
    # A method that blows up would squeeze the rest against the axis.
    is_spread = bool(0 < 50 * values.min() < values.max())
    scale = {"type": "log", "nice": False, "padding": 40} if is_spread else {"zero": True}
    encoding = {
        "y": {"field": "method", "type": "nominal", "sort": None, "title": None},
        "x": {"field": "value", "type": "quantitative", "title": metric, "scale": scale},
        "color": {"condition": {"test": "datum.ours", "value": "#d9822b"}, "value": "#1f6fb2"},
    }
    label = {"text": {"field": "value", "format": ".3~r"}}
    layers = [
        {"mark": {"type": "circle", "size": 90, "opacity": 1}},
        {"mark": {"type": "text", "align": "left", "dx": 9}, "encoding": label},
    ]
    st.vega_lite_chart(
        lines.assign(ours=lines["method"].str.contains(_OURS)).sort_values("value"),
        {"encoding": encoding, "layer": layers, "config": {"axisY": {"labelLimit": 300}}},
        height=90 + 22 * len(lines),
    )


@st.fragment
def draw() -> None:
    st.write(
        "Stored results on simulated tables, where the truth is known. Errors are better when "
        "small, and coverage when near its level. nPEHE is the conditional effect's error over "
        "its true spread, so knowing only the true average scores 1."
    )
    first, second, third = st.columns([3, 2, 2])
    lines = _choose(second, _choose(first, _read(), "benchmark"), "metric")
    _ranking(_choose(third, lines, "setting"))
    st.caption(
        "Every setting. Click a heading to sort by it. Slow methods ran fewer episodes, and the "
        "TabICL learners and CausalPFN ran none: the manual's benchmarks page has the details."
    )
    table = lines.pivot_table("value", "method", "setting", sort=False)
    table = table.sort_values(table.columns[0])
    style = "%d" if (lines["value"] % 1 == 0).all() else "%.3f"
    formats = {name: st.column_config.NumberColumn(format=style) for name in table}
    st.dataframe(table, column_config=formats, height="content", placeholder="")
