"""Dates written as text, where they have only one reading."""

import pandas as pd

_YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d\d?(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?"
_YEAR_LAST = r"\d\d?[-/. ](?:\d\d?[-/.]|[A-Za-z]{3}[- ])\d{4}"
PATTERN = f"(?:{_YEAR_FIRST}|{_YEAR_LAST})"
_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y")


def parse(text: pd.Series) -> pd.Series | None:
    """None unless exactly one format fits every cell: 01/02/2024 alone is not guessed."""
    readings = []
    for form in ("ISO8601", *_FORMATS):
        try:
            readings.append(pd.to_datetime(text, format=form, utc=True).dt.tz_localize(None))
        except ValueError:
            continue
    return readings[0] if len(readings) == 1 else None
