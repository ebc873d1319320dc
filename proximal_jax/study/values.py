"""Reading one column as numbers, as text labels or as a treatment."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from proximal_jax.study.limits import MAX_LEVELS

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null")
_MISSING_AMONG_NUMBERS = ("", "-", "?")
_AMOUNT = r"[-+]?[$€£]? ?\d[\d.,' ]*[%$€£]?"
_TRUTH = {"yes": 1.0, "true": 1.0, "y": 1.0, "no": 0.0, "false": 0.0, "n": 0.0}


def first_where(column: pd.Series, where: Any) -> str:
    position = int(np.argmax(where))
    return (
        f"{str(column.iloc[position])!r} at {column.index.name or 'row'} {column.index[position]}"
    )


def label_of(value: Any, *, literal: bool = False) -> str:
    """One spelling for each value, empty if it is missing. A `literal` one keeps its own."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    text = "" if pd.isna(value) else " ".join(unicodedata.normalize("NFKC", str(value)).split())
    return text if literal else "" if text.casefold() in _MISSING else text.casefold().rstrip(".")


def is_declared(column: pd.Series) -> bool:
    """Whether the user made this a category, so that its levels are to be taken literally."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def labels(column: pd.Series, *, literal: bool = False) -> np.ndarray:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return np.array([label_of(value, literal=literal) for value in distinct], object)[codes]


def is_yes_or_no(column: pd.Series) -> bool:
    return all(label_of(value) in (*_TRUTH, "") for value in column.unique())


def _parse(column: pd.Series) -> tuple[Float[np.ndarray, " rows"], Bool[np.ndarray, " rows"]]:
    """The numbers in a column, and where it holds something that is neither number nor missing."""
    if pd.api.types.is_datetime64_any_dtype(column):
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if pd.api.types.is_timedelta64_dtype(column):
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    text = pd.Series(labels(column), dtype=object)
    if is_yes_or_no(column):
        text = text.map(lambda label: _TRUTH.get(label, ""))
    values = pd.to_numeric(text, errors="coerce").to_numpy(np.float64)
    return values, np.isnan(values) & ~text.isin(_MISSING_AMONG_NUMBERS).to_numpy()


def is_text(column: pd.Series) -> bool:
    """Mostly numbers means numeric, so that a stray word is reported and not made a category."""
    if is_declared(column) or column.dtype.kind in "biuf":
        return is_declared(column)
    values, is_word = _parse(column)
    words = pd.Series(labels(column[is_word]), dtype=object)
    amounts = words.str.fullmatch(_AMOUNT).sum()
    return bool(len(words) - amounts > amounts + np.count_nonzero(~np.isnan(values)))


def numbers(column: pd.Series) -> Float[np.ndarray, " rows"]:
    """Missing values become NaN, dates become days, and yes or no becomes 1 or 0."""
    values, is_word = _parse(column)
    if is_word.any():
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


def levels(column: pd.Series) -> list[str]:
    found = sorted(set(labels(column, literal=is_declared(column))))
    if len(found) > min(MAX_LEVELS, max(len(column) // 3, 2)):
        raise ValueError(
            f"Column {column.name!r} is text with {len(found)} different values in {len(column)} "
            f"rows, such as {found[-1]!r}. If it is an identifier, leave it out. If it holds "
            "amounts or dates, write them as plain numbers. Otherwise merge its rare levels."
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
    arms = labels(column) if is_word.any() else values
    found = np.unique(arms).tolist()
    shown = ", ".join(repr(label_of(arm)) for arm in found[:6])
    if len(found) > 2:
        raise ValueError(
            f"The treatment {column.name!r} must have two values, but has {len(found)}: {shown}. "
            "Keep the rows of the two arms that you want to compare."
        )
    if treated is None:
        if len(found) == 2 and found != [0, 1]:
            raise ValueError(
                f"The treatment {column.name!r} has the values {shown}. "
                "Say which one means treated, with `treated`."
            )
        return arms == 1
    wanted = label_of(treated) if is_word.any() else _parse(pd.Series([treated]))[0][0]
    if wanted not in found and len(found) == 2:
        raise ValueError(
            f"treated={treated!r} is not a value of {column.name!r}, which has {shown}."
        )
    return arms == wanted
