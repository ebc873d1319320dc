"""The analyses of one visit. They live in its memory, and end with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import streamlit as st
import tomli_w

from proximal_jax.views.app.sources import Source, private_folder
from proximal_jax.views.description import Description, describe

if TYPE_CHECKING:
    from proximal_jax.views.findings import Findings
    from proximal_jax.views.gallery import Gallery

_MOST_RUNS = 20


@dataclass(frozen=True)
class Run:
    number: int
    source: Source
    findings: "Findings"
    checksums: dict[str, str]
    changes: str
    """How its query differs from the first about the same table."""

    @cached_property
    def said(self) -> Description:
        return describe(self.findings.to_dict())

    @cached_property
    def gallery(self) -> "Gallery":
        from proximal_jax.views.gallery import Gallery

        return Gallery(self.findings)

    @property
    def label(self) -> str:
        return f"{self.number}. {self.source.title}"

    @property
    def full_label(self) -> str:
        return f"{self.label} ({self.changes})" if self.changes else self.label

    def report(self) -> bytes:
        from proximal_jax.views.report import render

        return render(self.findings, self.checksums)


def history() -> list[Run]:
    return st.session_state.setdefault("runs", [])


def _identity(source: Source) -> tuple[object, ...]:
    return source.table.key, source.edges and source.edges.key, source.query


def find(source: Source) -> Run | None:
    return next((run for run in history() if _identity(run.source) == _identity(source)), None)


def _changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for name in new | old:
        before, after, words = old.get(name), new.get(name), name.replace("_", " ")
        if name == "assumptions":
            yield from _changes(before or {}, after or {})
        elif before == after:
            continue
        elif after is None:
            yield f"{words} unset"
        elif isinstance(after, list) and name not in ("contrast", "edge_columns"):
            if added := [x for x in after if x not in (before or ())]:
                yield f"{words} with {', '.join(added)}"
            if dropped := [x for x in before or () if x not in after]:
                yield f"{words} without {', '.join(dropped)}"
        else:
            yield f"{words}: {after}"


def query_file(source: Source) -> bytes:
    return tomli_w.dumps(source.query).encode()


def answer(source: Source) -> Run:
    """By way of the files that `proximal-jax analyze` would read, so that the two cannot differ."""
    # The estimators are imported on first use, so that the page opens at once.
    from proximal_jax.views.findings import Request, checksums

    runs = history()
    if run := find(source):
        return run
    if source.edges and source.edges.name.casefold() == source.table.name.casefold():
        raise ValueError("The table and the edges have the same file name. Rename one of them.")
    with private_folder() as folder:
        if source.edges:
            source.edges.save(folder)
        (query := folder / "query.toml").write_bytes(query_file(source))
        request = Request.read(source.table.save(folder), query)
        findings, digests = request.answer(), checksums(request.inputs)
    first = next((x.source for x in runs if x.source.table.key == source.table.key), source)
    changes = "; ".join(_changes(first.query, source.query))
    runs.append(Run(runs[-1].number + 1 if runs else 1, source, findings, digests, changes))
    del runs[:-_MOST_RUNS]
    return runs[-1]
