"""The only way for the user's own text to reach the page.

Streamlit reads labels and messages as Markdown, so a column's name could become a link, or an image
that the browser fetches. Those take our own words only. The options of a select box are plain text.
"""

from collections.abc import Iterable, Sequence

import streamlit as st
from markupsafe import Markup

from proximal_jax.views.markup import parts

_LAYOUT = """<style>
[data-testid=stMainBlockContainer] { padding: 2.2rem 2.5rem 4rem; max-width: 76rem; }
[data-testid=stSidebarHeader] { height: 1.5rem; margin-bottom: 0; }
[data-testid=stHeader] { background: none; pointer-events: none; }
[data-testid=stHeader] button { pointer-events: auto; }
[data-testid=stSidebar] h3 { padding-bottom: .5rem; }
</style>"""


def style() -> None:
    st.html(_LAYOUT + str(parts.style()).strip())


def html(*fragments: Markup | str) -> None:
    """Whatever is not the output of a template is escaped."""
    st.html(str(Markup('<div class="pj">{}</div>').format(Markup().join(fragments))))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    html(parts.table(header, rows, wide=True))


def problem(error: Exception) -> None:
    html(parts.paragraph(str(error), "box refusal"))
