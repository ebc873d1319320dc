"""The pictures that suit an analysis, each with its caption, as SVG that a page can embed."""

import base64
import threading
import warnings
from collections.abc import Hashable
from functools import cached_property
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from proximal_jax.views import plots, profiles
from proximal_jax.views.description import condition
from proximal_jax.views.findings import LEVEL, Findings

# Text stays text, so that the browser finds a font for any script, and ids are not random.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "proximal-jax"}
_drawing = threading.Lock()
"""Matplotlib's settings are global, and each of the app's visitors has a thread."""


class Picture(NamedTuple):
    uri: Markup
    caption: str

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Picture":
        with _drawing, matplotlib.rc_context(_SVG), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(svg := BytesIO(), format="svg", metadata={"Date": None})
        encoded = base64.b64encode(svg.getvalue()).decode()
        return cls(Markup(f"data:image/svg+xml;base64,{encoded}"), caption)


def posterior(model: Any, table: Any) -> Picture:
    return Picture.of(
        plots.posterior_density(model.posterior(profiles.typical_row(model, table)), level=LEVEL),
        "The network's posterior, with each modifier at its median or commonest level.",
    )


class Gallery:
    """Each picture is drawn once, when it is first asked for."""

    def __init__(self, findings: Findings) -> None:
        self.result, self.model, self.table = findings.result, findings.model, findings.table
        self._curves: dict[Hashable, Picture] = {}

    @cached_property
    def _profiles(self) -> dict[Hashable, pd.DataFrame]:
        if self.model is None or self.table is None:
            return {}
        return profiles.profiles(self.model, self.table, profiles.modifiers(self.model), LEVEL)

    @cached_property
    def modifiers(self) -> list[Hashable]:
        """First those along which the estimate moves most."""
        effects = {name: profile.effect.dropna() for name, profile in self._profiles.items()}
        moves = {name: x.max() - x.min() for name, x in effects.items() if len(x)}
        return sorted(moves, key=lambda name: -moves[name])

    def curve(self, modifier: Hashable) -> Picture:
        if modifier not in self._curves:
            held = " The other modifiers are held at their medians or commonest levels."
            self._curves[modifier] = Picture.of(
                plots.draw_profile(self._profiles[modifier], self.result, LEVEL),
                f"The effect at each value of {modifier}." + held * (len(self._profiles) > 1),
            )
        return self._curves[modifier]

    @cached_property
    def support(self) -> list[Picture]:
        found, diagnostics = [], self.result.diagnostics
        if diagnostics.get("overlap_counts"):
            caption = (
                f"Where only one {condition(vars(self.result))} occurs, rows have nothing to be "
                "compared with."
            )
            found.append(Picture.of(plots.overlap(self.result), caption))
        if "proxy_correlations" in diagnostics:
            caption = (
                "Given the treatment and the covariates. A proxy near zero says little about the "
                "hidden confounder, but a strong one need not be valid."
            )
            found.append(Picture.of(plots.proxy_strength(self.result), caption))
        return found

    @cached_property
    def forest(self) -> Picture | None:
        if not self.result.experts:
            return None
        return Picture.of(
            plots.forest(self.result),
            "How much rests on the choice of method."
            + " A dotted line is an unbounded interval." * bool(self.result.sensitivity),
        )
