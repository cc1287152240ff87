"""The columns of a table, read as numbers or as categories."""

import datetime
import re
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from skfairdc.inputs._containers import Table, as_dense

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_DATES = ("datetime64", "datetime", "date")
_WRITTEN_NUMBER = re.compile(r"[-+]?[$€£]?[\d.,' ]*\d\.?([eE][-+]?\d+)? ?[%€]?")
_EPOCH = pd.Timestamp(0, tz="UTC")
_FEWEST_IDS = 30


def is_numeric_array(X: Table) -> bool:
    return not isinstance(X, pd.DataFrame) and X.dtype.kind in "biuf"


def column(X: Table, position: int) -> pd.Series:
    if isinstance(X, pd.DataFrame):
        return X[X.columns[position]]
    return pd.Series(as_dense(X[:, [position]]).ravel(), name=position)


def categorical_mask(X: Table, categorical_features: Any) -> np.ndarray:
    """Which columns are categories: those declared, and those that hold text."""
    mask = np.zeros(X.shape[1], dtype=bool)
    from_dtype = isinstance(categorical_features, str) and categorical_features == "from_dtype"
    if categorical_features is not None and not from_dtype:
        mask[_declared(X, categorical_features)] = True
    if not is_numeric_array(X):
        for position in np.flatnonzero(~mask).tolist():
            mask[position] = _holds_categories(column(X, position))
    return mask


def _declared(X: Table, categorical_features: Any) -> np.ndarray:
    declared = np.atleast_1d(categorical_features)
    width = X.shape[1]
    if declared.dtype.kind == "b" and len(declared) == width:
        return np.flatnonzero(declared)
    if not len(declared) or (declared.dtype.kind in "iu" and np.isin(declared, range(width)).all()):
        return declared.astype(int)
    if isinstance(X, pd.DataFrame) and np.isin(declared, X.columns).all():
        return X.columns.get_indexer(declared)
    raise ValueError(
        f"categorical_features must be names, positions or a mask of X's {width} columns, or "
        f'"from_dtype"; got {categorical_features!r}.'
    )


def _holds_categories(values: pd.Series) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return True
    if values.dtype.kind in "biufcmM" or infer_dtype(values) in _NUMBERS + _DATES:
        return False
    if not all(
        issubclass(kind, str | bytes | Number | np.bool_ | datetime.date) for kind in _types(values)
    ):
        raise TypeError(
            f"Column {values.name!r} of X holds other objects, but each cell of the argument must "
            "be a string, a date or a number. Convert or drop the column."
        )
    distinct = read_categories(values)[1]
    written = [text for text in distinct if _WRITTEN_NUMBER.fullmatch(str(text))]
    if written and len(written) >= 0.9 * len(distinct):
        raise ValueError(
            f"Column {values.name!r} of X holds numbers written as text, such as {written[0]!r}. "
            "Convert it with pandas.to_numeric or, if they are codes, list it in "
            "categorical_features."
        )
    if len(distinct) >= max(_FEWEST_IDS, 0.8 * values.count()):
        raise ValueError(
            f"Column {values.name!r} of X has {len(distinct)} distinct texts in {len(values)} "
            "rows, like an ID. Drop it, convert it to dates or numbers, or list it in "
            "categorical_features."
        )
    return True


def _types(values: pd.Series) -> set[type]:
    return {str} if infer_dtype(values) == "string" else set(map(type, values.dropna()))


def read_categories(values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """A code for each row, and the categories in order of appearance. None is the missing one."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    tidy = [
        value.strip() or None if isinstance(value, str) else None if pd.isna(value) else value
        for value in distinct.tolist()
    ]
    categories = {category: code for code, category in enumerate(dict.fromkeys(tidy))}
    return np.array([categories[value] for value in tidy])[codes], list(categories)


def read_numbers(X: Table, positions: np.ndarray) -> Table:
    """The given columns as a numeric array, NaN where missing; a whole array is not copied."""
    if is_numeric_array(X):
        numbers = X if len(positions) == X.shape[1] else X[:, positions]
    elif isinstance(X, pd.DataFrame) and all(
        dtype.kind in "biuf" for dtype in X.dtypes.iloc[positions]
    ):
        numbers = np.ascontiguousarray(X.iloc[:, positions].to_numpy(float, na_value=np.nan))
    else:
        numbers = np.empty((len(X), len(positions)))
        for target, position in enumerate(positions):
            numbers[:, target] = _as_numbers(column(X, position))
    if (infinite := _infinite_column(numbers)) is not None:
        name = column(X, int(positions[infinite])).name
        raise ValueError(f"Column {name!r} of X holds infinity. Replace it with NaN or a number.")
    return numbers


def _as_numbers(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {values.name!r} of X.")
    if not is_numeric_dtype(values):
        if values.dtype.kind == "m":
            values = values.dt.total_seconds()
        elif infer_dtype(values) in _DATES:
            values = (pd.to_datetime(values, utc=True) - _EPOCH).dt.total_seconds()
    try:
        return values.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {values.name!r} of X is expected to hold numbers or dates ({error}). Convert "
            "it with pandas.to_numeric or pandas.to_datetime."
        ) from error


def _infinite_column(numbers: Table) -> int | None:
    if numbers.dtype.kind != "f":
        return None
    if isinstance(numbers, np.ndarray):
        # Two reductions, since a mask would be as large as the memory map it describes.
        extremes = (
            np.fmax.reduce(numbers, None, initial=0),
            np.fmin.reduce(numbers, None, initial=0),
        )
        if not np.isinf(extremes).any():
            return None
        found = np.isinf(numbers).nonzero()[1]
    else:
        found = numbers.indices[np.isinf(numbers.data)]
    return int(found[0]) if len(found) else None
