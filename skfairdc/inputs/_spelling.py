"""When two values that are written differently are the same value."""

import datetime
import re
import unicodedata
from contextlib import suppress
from typing import Any

import pandas as pd

_INTEGER = re.compile(r"[-+]?\d{1,100}")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
SPACES = re.compile(r"[\s\x00-\x1f\u00ad\u200b-\u200f\u2060\ufeff]+")  # the invisible ones too
TRUTHS = {"true": 1, "false": 0}
# What files hold in an empty cell. pandas reads most of them back as NaN.
MISSING_MARKS = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"}


def plain(value: Any) -> Any:
    """The value as text, a number or None, which any format can save."""
    if isinstance(value, str | int):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if pd.isna(value) is True:
        return None
    if isinstance(value, datetime.date):
        return _iso(value)
    return value if isinstance(value, float) else str(value)


def folded(value: Any) -> str:
    """Its text, less case, spaces and differences of Unicode form."""
    return SPACES.sub("", unicodedata.normalize("NFKC", str(value)).casefold())


def meaning(value: Any) -> Any:
    """What all spellings of a plain value share: 1, 1.0, "1" and "01" all give 1."""
    text = folded(value).removesuffix(".")
    if text in MISSING_MARKS:
        return None
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        number = float(text)
        # Seven digits are what survives a trip through float32.
        return int(number) if number.is_integer() else float(f"{number:.7g}")
    if ISO_DATE.match(text):
        with suppress(ValueError):
            return _iso(datetime.datetime.fromisoformat(value.strip()))
    return TRUTHS.get(text, text)


def _iso(date: datetime.date) -> str:
    if isinstance(date, datetime.datetime) and date.tzinfo is not None:
        date = date.astimezone(datetime.UTC).replace(tzinfo=None)
    return date.isoformat().removesuffix("T00:00:00")
