"""A table with its roles assigned: validated, coded and canonical."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from pandas.api.types import is_bool

from proximal_jax.study import canonical, frames, limits, values
from proximal_jax.study.coding import Coding, Feature, Matrix, NumericColumn, TextColumn
from proximal_jax.study.frames import Columns
from proximal_jax.study.sampling import Sampling, read_clusters, read_weights


@dataclass(frozen=True)
class QueryReader:
    """Codes query rows as the table's modifiers were coded."""

    coding: Coding
    modifiers: list[Hashable]
    covariates: list[Hashable]
    is_named: bool

    def __call__(self, rows: Any) -> Matrix:
        by_name = self.is_named and frames.is_table(rows)
        needed = self.coding.used if by_name else self.modifiers
        n_rows, columns = frames.query_columns(rows, needed, self.covariates, self.is_named)
        return self.coding.apply(columns, n_rows)


@dataclass(frozen=True)
class Study:
    """Every array is standardised, and in the canonical order and direction."""

    covariates: Matrix
    treatment_proxies: Matrix
    outcome_proxies: Matrix
    treatment: Bool[np.ndarray, " rows"]
    outcome: Float[np.ndarray, " rows"]
    modifiers: Matrix | None
    """What the effect is a function of, where that is not all of the covariates."""
    sampling: Sampling
    effect_unit: float
    """Multiply an effect on these arrays by this, which may be negative, to get the user's."""
    read_queries: QueryReader
    names: dict[str, list[str]]
    """The user's columns in each role."""
    features: dict[str, list[Feature]]
    """By role, the user's column behind each coded one, and its scale."""
    covariate_columns: Columns
    """The covariates as they were given, in the canonical order of rows."""
    source_rows: Int[np.ndarray, " rows"]
    """Where each row was in the table."""
    is_complete: Bool[np.ndarray, " rows"]
    """Whether a row has every numeric covariate that is used."""
    is_binary: bool
    """Whether the outcome has two values."""
    n_treated: int
    notes: tuple[str, ...]

    @property
    def n_rows(self) -> int:
        return len(self.outcome)


def gather(table: Any, given: dict[str, Any]) -> tuple[dict[str, Columns], int]:
    """Each role's columns, and their length. A role that is None is left out, or empty."""
    optional = ("clusters", "weights")
    given = {
        role: () if data is None else data
        for role, data in given.items()
        if data is not None or role not in optional
    }
    if table is None:
        frames.check_same_order(given.values())
        roles = {role: frames.from_values(data, role) for role, data in given.items()}
    else:
        roles = {role: frames.select(table, names) for role, names in given.items()}
        # Rows may be clustered by a site that is also adjusted for.
        uses = Counter(name for role in roles.keys() - {"clusters"} for name in roles[role])
        uses.update(name for name in roles.get("clusters", ()) if name not in roles["covariates"])
        for name in (name for name, count in uses.items() if count > 1):
            both = " and ".join(role for role in roles if name in roles[role])
            raise ValueError(f"Column {name!r} is given as {both}. Give each column one role.")
    for role, columns in roles.items():
        if role in ("treatment", "outcome", "unit", *optional) and len(columns) != 1:
            raise ValueError(f"{role} must be one column, not {len(columns)}.")
    everything = [column for columns in roles.values() for column in columns.values()]
    n_rows = frames.common_length(everything)
    if not n_rows:
        raise ValueError("The table has no rows.")
    limits.check_size(n_rows, len(everything))
    return roles, n_rows


def names_among(
    wanted: Any, covariates: list[Hashable], is_named: bool, role: str
) -> list[Hashable]:
    if wanted is None:
        return covariates
    chosen = frames.listed(wanted)
    if any(map(is_bool, chosen)):
        raise ValueError(f"{role}s must be names or positions of covariates, not a mask.")
    known: dict[Any, Hashable] = {} if is_named else dict(enumerate(covariates))
    names = [known.get(m, m) if isinstance(m, Hashable) else "an array" for m in chosen]
    for name in names:
        if name not in covariates:
            raise ValueError(
                f"The {role} {name!r} is not among the covariates. "
                "Name covariates or, with arrays, give their positions."
            )
    return list(dict.fromkeys(names))


def _check_distinct(features: Matrix, codings: dict[str, Coding]) -> None:
    owners = [(role, f.column) for role, coding in codings.items() for f in coding.features]
    contents: dict[tuple[str, Hashable], set[int]] = defaultdict(set)
    for owner, first in zip(owners, canonical.first_copies(features), strict=True):
        contents[owner].add(first)
    seen: dict[frozenset[int], tuple[str, Hashable]] = {}
    for (role, name), content in contents.items():
        other_role, other = seen.setdefault(frozenset(content), (role, name))
        if other_role != role:
            raise ValueError(
                f"Column {name!r} ({role}) repeats {other!r} ({other_role}). "
                "One variable cannot have two roles: leave one of them out."
            )


def coding_notes(columns: Columns, coding: Coding) -> Iterator[str]:
    for name, kind in coding.columns.items():
        if name not in coding.used:
            yield f"{name!r} is empty, constant or fixed by other columns, and was left out."
        elif isinstance(kind, NumericColumn) and kind.n_missing:
            yield f"{name!r}: {kind.n_missing} missing values were set to the mean and flagged."
        elif isinstance(kind, NumericColumn) and values.is_named_as_identifier(name):
            yield f"{name!r} was read as a quantity. If its numbers are labels, make them words."
        elif isinstance(kind, TextColumn):
            counts = Counter(values.labels(columns[name], literal=kind.literal))
            if "" in counts:
                yield f"{name!r}: missing values count as a level of their own."
            if len(counts) > values.FEW_LEVELS:
                yield f"{name!r} was read as {len(counts)} unordered categories."
            elif lone := sorted(level for level, count in counts.items() if count == 1):
                yield f"{name!r}: check the levels that occur only once, {lone}."
            if not kind.literal and values.has_numbers(columns[name]):
                yield f"{name!r} has more words than numbers, so both were read as categories."
            if len(set(values.labels(columns[name], literal=True))) > len(counts):
                yield f"{name!r}: spellings of one level were merged."


def build_study(
    table: Any,
    *,
    treatment: Any,
    outcome: Any,
    treatment_proxies: Any = None,
    outcome_proxies: Any = None,
    covariates: Any = None,
    modifiers: Any = None,
    treated: Any = None,
    clusters: Any = None,
    weights: Any = None,
    needs_proxies: bool = True,
    tie_breakers: Sequence[np.ndarray] = (),
) -> Study:
    """Each role is column names of `table` or, where that is None, the values themselves."""
    given = {
        "treatment": treatment,
        "outcome": outcome,
        "treatment_proxies": treatment_proxies,
        "outcome_proxies": outcome_proxies,
        "covariates": covariates,
    }
    design = {"clusters": clusters, "weights": weights}
    roles, n_rows = gather(table, given | design)
    for role in ("treatment_proxies", "outcome_proxies"):
        if needs_proxies and not roles[role]:
            raise ValueError(f"{role} needs at least one column.")
    design = {role: roles.pop(role).popitem()[1] for role in design if role in roles}
    labels = read_clusters(design["clusters"]) if "clusters" in design else np.arange(n_rows)
    distinct, cluster = np.unique(labels, return_inverse=True)
    importance = read_weights(design["weights"]) if "weights" in design else np.ones(n_rows)
    is_named, covariate_names = (
        table is not None or frames.is_table(covariates),
        [*roles["covariates"]],
    )
    modifier_names = names_among(modifiers, covariate_names, is_named, "modifier")
    for role in ("treatment", "outcome", "treatment_proxies", "outcome_proxies"):
        for column in roles[role].values():
            values.require_complete(column, role)
    for role in ("covariates", "treatment_proxies", "outcome_proxies"):
        for column in roles[role].values():
            values.refuse_identifier(column, role)

    [(a_name, a)], [(y_name, y)] = roles["treatment"].items(), roles["outcome"].items()
    is_treated = values.treatment_arms(a, treated)
    notes = []
    if treated is not None:
        notes.append(f"{a_name!r}: {treated!r} is the treated arm.")
    if "clusters" in design:
        notes.append(f"{design['clusters'].name!r} has {len(distinct):,} clusters.")
    if (event := values.higher_level(y)) is not None:
        notes.append(f"{y_name!r}: {event!r} counts as 1, and its other value as 0.")
        y = y == event
    roles["treatment"] = {a_name: frames.series(is_treated, a_name)}
    roles["outcome"] = {y_name: frames.series(values.numbers(y), y_name)}
    codings = {role: Coding.fit(columns) for role, columns in roles.items()}
    limits.check_size(n_rows, sum(len(coding.features) for coding in codings.values()))
    for role, name in (("treatment", a_name), ("outcome", y_name)):
        if not codings[role].features:
            raise ValueError(f"The {role} {name!r} has only one value, so nothing can be compared.")

    blocks = {role: coding.apply(roles[role], n_rows) for role, coding in codings.items()}
    features = np.hstack([*blocks.values()])
    _check_distinct(features, codings)
    lean = canonical.row_weights(features[:, np.unique(canonical.first_copies(features))])

    is_subset = len(modifier_names) < len(covariate_names)
    if is_subset:
        roles["modifiers"] = {name: roles["covariates"][name] for name in modifier_names}
        codings["modifiers"] = Coding.fit(roles["modifiers"])
        blocks["modifiers"] = codings["modifiers"].apply(roles["modifiers"], n_rows)
    for role, block in blocks.items():
        order, signs = canonical.arrangement(block, lean)
        if role.endswith("proxies"):  # What the covariates fix says nothing about what is hidden.
            is_free = ~canonical.is_determined(block[:, order], blocks["covariates"])
            order, signs = order[is_free], signs[is_free]
        codings[role], blocks[role] = (
            codings[role].rearranged(order, signs),
            block[:, order] * signs,
        )

    arms = blocks.pop("treatment")[:, 0] > 0
    # Equal rows of different clusters are told apart by what else their clusters hold.
    company = np.bincount(cluster, lean * importance)[cluster]
    rows = canonical.row_order(
        arms, np.column_stack([*blocks.values(), importance, company, *tie_breakers])
    )
    [arm], [unit] = codings["treatment"].features, codings["outcome"].features
    query_coding = codings["modifiers" if is_subset else "covariates"]
    return Study(
        covariates=blocks["covariates"][rows],
        treatment_proxies=blocks["treatment_proxies"][rows],
        outcome_proxies=blocks["outcome_proxies"][rows],
        treatment=arms[rows],
        outcome=blocks["outcome"][rows, 0],
        modifiers=blocks["modifiers"][rows] if is_subset else None,
        sampling=Sampling.of(importance[rows], labels[rows]),
        effect_unit=float(np.sign(arm.scale) * unit.scale),
        read_queries=QueryReader(query_coding, modifier_names, covariate_names, is_named),
        names={
            role: [*map(str, columns)]
            for role, columns in roles.items()
            if needs_proxies or "proxies" not in role
        }
        | {role: [str(column.name)] for role, column in design.items()},
        features={role: coding.features for role, coding in codings.items()},
        covariate_columns={name: column.iloc[rows] for name, column in roles["covariates"].items()},
        source_rows=rows,
        is_complete=codings["covariates"].is_complete(roles["covariates"], n_rows)[rows],
        is_binary=len(np.unique(blocks["outcome"])) == 2,
        n_treated=int(is_treated.sum()),
        notes=(
            *notes,
            *(note for role in given for note in coding_notes(roles[role], codings[role])),
        ),
    )
