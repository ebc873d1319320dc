"""Reading one column as numbers, as text labels or as a treatment."""

import re
import unicodedata
from datetime import datetime, time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from proximal_jax.study import dates
from proximal_jax.study.limits import MAX_LEVELS

MINUS = "\u2212"
_MISSING = ("", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "null")
# Among words these may be levels. 'None' is not here, since among numbers it may mean zero.
_MISSING_AMONG_NUMBERS = ("", "-", "--", "\u2013", "\u2014", "?", "missing", "unknown", "nat")
_AMOUNT = r"[-+<>(]? ?[$€£]? ?\d[\d.,' ]*[%$€£]?\)?"
_IDENTIFIER = re.compile(r"(?i:(?:^|[\W_])id)$|[a-z]I[dD]$")
_ORDERINGS = re.compile(
    r"(?:year|yr|quarter|month|week|day|hour|minute|second|date|time|timestamp|period|wave|trend"
    r"|age|rank|ranking)s?|t"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_RAISED = re.compile(r"(?<=[0-9.])(?=[\u00b2\u00b3\u00b9\u2070\u2074-\u2079])")
_INVISIBLE = dict.fromkeys([0x200B, 0xFEFF])
FEW_LEVELS = 10
_SURE_REPEATS = 20
_TRUTH = {"yes": 1.0, "true": 1.0, "y": 1.0, "no": 0.0, "false": 0.0, "n": 0.0}


def first_where(column: pd.Series, where: Any) -> str:
    position = int(np.argmax(where))
    value = column.iloc[position]
    shown = label_of(value, literal=True) if isinstance(value, datetime) else str(value)
    return f"{shown!r} at {column.index.name or 'row'} {column.index[position]}"


def tidy(text: str) -> str:
    """Text that looks the same is the same: accents are composed, and spaces are single."""
    if not text.isascii():
        text = _RAISED.sub("^", text)  # Or a power, or a footnote's mark, would become a digit.
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def date_of(days: float) -> str:
    """The date that `numbers` turned into this, with its time unless that is midnight."""
    return label_of(pd.Timestamp(round(days * 86_400), unit="s"), literal=True)


def label_of(value: Any, *, literal: bool = False) -> str:
    """One spelling for each value, empty if it is missing. A `literal` one keeps its own."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    if pd.isna(value):
        return ""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    text = tidy(str(value))
    plain = text.casefold().rstrip(".")
    return text if literal else "" if plain in _MISSING else plain


def is_declared(column: pd.Series) -> bool:
    """Whether the user made this a category, so that its levels are to be taken literally."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def labels(column: pd.Series, *, literal: bool = False) -> np.ndarray:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    # A network's identifiers are many, and mostly whole numbers, which have one spelling.
    is_whole = column.dtype.kind in "iu" and not column.hasnans
    spell = str if is_whole else partial(label_of, literal=literal)
    return np.array([*map(spell, distinct.tolist())], object)[codes]


def is_absent(column: pd.Series) -> Bool[np.ndarray, " rows"]:
    """Where a column of numbers or dates says that it has none."""
    return pd.Series(labels(column), dtype=object).isin(_MISSING_AMONG_NUMBERS).to_numpy()


def is_date(column: pd.Series) -> bool:
    return pd.api.types.is_datetime64_any_dtype(column)


def _looks_dated(column: pd.Series) -> Bool[np.ndarray, " rows"]:
    found = column.astype("string").str.strip().str.fullmatch(dates.PATTERN)
    return found.fillna(False).to_numpy(bool)


def with_dates(column: pd.Series) -> pd.Series:
    """As dates, if it holds nothing else and they have one reading."""
    if column.dtype.kind not in "OU" or is_declared(column):
        return column
    is_dated = _looks_dated(column)
    if not is_dated.any() or not is_absent(column[~is_dated]).all():
        return column
    found = dates.parse(column.astype("string").str.strip().where(is_dated))
    return column if found is None else found


def _refuse_unread_dates(column: pd.Series) -> None:
    is_dated, is_given = _looks_dated(column), ~is_absent(column)
    if 2 * is_dated.sum() <= is_given.sum():
        return
    if (is_word := is_given & ~is_dated).any():
        problem = f"but has {first_where(column, is_word)}"
    else:
        problem = (
            f"such as {first_where(column, is_dated)}, but the day and the month could be either "
            "way round, or no one format fits them all"
        )
    raise ValueError(
        f"Column {column.name!r} holds dates, {problem}. "
        "Write each as year-month-day, like 2024-01-31, or leave it empty."
    )


def is_yes_or_no(column: pd.Series) -> bool:
    return all(label_of(value) in (*_TRUTH, "") for value in column.unique())


def _parse(column: pd.Series) -> tuple[Float[np.ndarray, " rows"], Bool[np.ndarray, " rows"]]:
    """The numbers in a column, and where it holds something that is neither number nor missing."""
    if is_date(column):
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if pd.api.types.is_timedelta64_dtype(column):
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = pd.Series([label_of(x).replace(MINUS, "-") for x in distinct.tolist()], dtype=object)
    if text.isin([*_TRUTH, ""]).all():
        text = text.map(lambda label: _TRUTH.get(label, ""))
    values = pd.to_numeric(text, errors="coerce").to_numpy(np.float64)
    is_word = np.isnan(values) & ~text.isin(_MISSING_AMONG_NUMBERS).to_numpy()
    return values[codes], is_word[codes]


def is_text(column: pd.Series) -> bool:
    """Mostly numbers means numeric, so that a stray word is reported and not made a category."""
    if is_declared(column) or column.dtype.kind in "biuf":
        return is_declared(column)
    values, is_word = _parse(column)
    words = pd.Series(labels(column[is_word]), dtype=object)
    is_amount, found = words.str.fullmatch(_AMOUNT).astype(bool), values[~np.isnan(values)]
    if not len(found) and is_amount.any() and words.nunique() <= FEW_LEVELS:
        is_amount &= ~words.str.match("[<>]").astype(bool)  # Bands, such as <18, 18-65 and >65.
    n_distinct = len(np.unique(found)) + words[is_amount].nunique()
    # One word may fill most rows of a measurement, as 'not tested' does.
    is_measured = n_distinct > max(FEW_LEVELS, words[~is_amount].nunique())
    return bool((~is_amount).sum() > is_amount.sum() + len(found)) and not is_measured


def has_numbers(column: pd.Series) -> bool:
    return not np.isnan(_parse(column)[0]).all()


def is_named_as_identifier(name: Any) -> bool:
    return _IDENTIFIER.search(str(name)) is not None


def _is_named_as_ordering(name: Any) -> bool:
    """As a time, an age or a rank, which may well have one row for each value."""
    words = map(str.lower, _WORD.findall(str(name)))
    return any(map(_ORDERINGS.fullmatch, words)) and not is_named_as_identifier(name)


def refuse_identifier(column: pd.Series, role: str) -> None:
    """Whole numbers that never repeat, where measured ones would have, were handed out."""
    if column.dtype.kind in "bmM" or is_declared(column) or _is_named_as_ordering(column.name):
        return
    found = _parse(column)[0]
    if len(found) <= FEW_LEVELS or not np.isfinite(found).all() or (found != found.round()).any():
        return
    # Any distribution over the same range expects at least this many equal pairs.
    repeats = len(found) * (len(found) - 1) / 2 / (np.ptp(found) + 1)
    is_suspect = repeats > _SURE_REPEATS or is_named_as_identifier(column.name)
    if is_suspect and len(np.unique(found)) == len(found):
        raise ValueError(
            f"Column {column.name!r} ({role}) has a different whole number in each of its "
            f"{len(found):,} rows, so it looks like an identifier. Leave it out. If it is a time "
            "or a rank that you mean to use, put 'time' or 'rank' in its name, or divide it by "
            "its largest value."
        )


def numbers(column: pd.Series) -> Float[np.ndarray, " rows"]:
    """Missing values become NaN, dates become days, and yes or no becomes 1 or 0."""
    values, is_word = _parse(column)
    if is_word.any():
        _refuse_unread_dates(column)
        raise ValueError(
            f"Column {column.name!r} must hold numbers, but has {first_where(column, is_word)}. "
            "Write a plain number there, or leave it empty. For categories, use words throughout."
        )
    if np.isinf(values).any():
        raise ValueError(
            f"Column {column.name!r} has an infinite value, "
            f"{first_where(column, np.isinf(values))}. Correct it, or remove that row."
        )
    return values


def higher_level(column: pd.Series) -> Any:
    """Of two words in a declared order, as Stata's value labels are. Otherwise None."""
    if not is_declared(column) or not column.cat.ordered or len(column.cat.categories) != 2:
        return None
    return column.cat.categories[1] if _parse(column)[1].all() else None


def levels(column: pd.Series) -> list[str]:
    found = sorted(set(labels(column, literal=is_declared(column))))
    if len(found) > min(MAX_LEVELS, max(len(column) // 3, 2)):
        _refuse_unread_dates(column)
        raise ValueError(
            f"Column {column.name!r} is text with {len(found)} different values in {len(column)} "
            f"rows, such as {found[-1]!r}. If it is an identifier, leave it out. If it holds "
            "amounts or dates, write them as 1234.5 or 2024-01-31. Otherwise merge its rare levels."
        )
    return found


def require_complete(column: pd.Series, role: str) -> None:
    """A wholly empty column passes here, and is then dealt with as a constant one."""
    missing = (
        labels(column, literal=is_declared(column)) == ""
        if is_text(column)
        else np.isnan(numbers(column))
    )
    if missing.any() and not missing.all():
        raise ValueError(
            f"Column {column.name!r} ({role}) has {missing.sum()} missing of {len(column)} values, "
            f"the first at {column.index.name or 'row'} {column.index[np.argmax(missing)]}. "
            "Only covariates may be missing: fill those values in, or remove their rows."
        )


def treatment_arms(column: pd.Series, treated: Any) -> Bool[np.ndarray, " rows"]:
    values, is_word = _parse(column)
    is_labels = is_word.any() or is_date(column)
    arms = labels(column) if is_labels else values
    distinct, counts = np.unique(arms, return_counts=True)
    found = distinct.tolist()
    shown = ", ".join(repr(label_of(arm)) for arm in found[:6])
    if len(found) > 2:
        rarest = first_where(column, arms == found[np.argmin(counts)])
        raise ValueError(
            f"The treatment {column.name!r} must have two values, but has {len(found)}: {shown}. "
            f"The rarest is {rarest}. Keep the rows of the two arms that you want to compare."
        )
    if treated is None:
        if len(found) == 2 and found != [0, 1]:
            raise ValueError(
                f"The treatment {column.name!r} has the values {shown}. "
                "Say which one means treated, with `treated`."
            )
        return arms == 1
    wanted = label_of(treated) if is_labels else _parse(pd.Series([treated]))[0][0]
    if wanted not in found and len(found) == 2:
        raise ValueError(
            f"treated={treated!r} is not a value of {column.name!r}, which has {shown}."
        )
    return arms == wanted
