"""The sensitive attribute: one column or several, of groups or of quantities."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from skfairdc.inputs._containers import as_columns, check_length, check_same_order, factorize

FEWEST_ROWS = 30  # of a group whose rates can be measured
_TYPES = ("auto", "categorical", "continuous")
_MOST_WHOLE_VALUES = 20
_MOST_GROUPS = 10_000
_QUINTILES = (0.2, 0.4, 0.6, 0.8)


class Groups(NamedTuple):
    """A code for each row, and the name of each code."""

    codes: np.ndarray
    names: list[Any]


@dataclass(frozen=True)
class Attribute:
    """Checked columns of the attribute: ``Groups``, or float64 arrays if continuous."""

    name: str
    columns: list[Groups | np.ndarray]

    @property
    def types(self) -> list[str]:
        return ["categorical" if isinstance(c, Groups) else "continuous" for c in self.columns]

    def intersections(self, weights: np.ndarray | None = None) -> Groups:
        """Of all columns, continuous ones cut into quintiles."""
        return _intersect(
            [c if isinstance(c, Groups) else _quintiles(c, weights) for c in self.columns]
        )

    def groups(self, weights: np.ndarray | None = None) -> Groups:
        """The intersections, of which there must be two or more."""
        groups = self.intersections(weights)
        if len(groups.names) < 2:
            raise ValueError(
                f"{self.name} has only one group, {groups.names[0]!r}, so there is no gap. Give "
                "rows of at least two groups."
            )
        if len(groups.names) > _MOST_GROUPS:
            raise ValueError(
                f"{self.name} has {len(groups.names):,} groups, like an ID, and the limit is "
                f"{_MOST_GROUPS:,}. Merge groups."
            )
        return groups

    def coordinates(self, weights: np.ndarray | None = None, *, standardise: bool) -> np.ndarray:
        """What distances are taken between: (n,) group codes, or else (n, q) floats."""
        categorical = [c for c in self.columns if isinstance(c, Groups)]
        continuous = [c for c in self.columns if not isinstance(c, Groups)]
        if not continuous:
            return _intersect(categorical).codes
        points = np.column_stack(continuous)
        if standardise:
            points = points - np.average(points, axis=0, weights=weights)
            spread = np.sqrt(np.average(points**2, axis=0, weights=weights))
            points /= np.where(spread > 0, spread, 1)
        if not categorical:
            return points
        codes, names = _intersect(categorical)
        return np.hstack([points, codes[:, None] == np.arange(len(names))])


def read_attribute(
    values: Any,
    sensitive_type: Any,
    rows: Any,
    *,
    keep: np.ndarray | None = None,
    name: str = "sensitive_features",
    other: str = "X",
) -> Attribute:
    """Check ``values`` against the ``rows`` they describe, and read those that ``keep`` picks."""
    columns = as_columns(values, name)
    check_length(
        len(columns[0]), name, rows.shape[0] if hasattr(rows, "shape") else len(rows), other
    )
    check_same_order(values, name, rows, other)
    types = list(sensitive_type) if np.ndim(sensitive_type) else [sensitive_type] * len(columns)
    if len(types) != len(columns) or not all(kind in _TYPES for kind in types):
        raise ValueError(
            f"sensitive_type must be one of {_TYPES}, or a list with one of them for each of the "
            f"{len(columns)} columns of {name}; got {sensitive_type!r}."
        )
    return Attribute(
        name,
        [
            _read_column(
                column if keep is None else column.iloc[keep],
                kind,
                name if column.name is None else f"{name} (column {column.name!r})",
            )
            for column, kind in zip(columns, types, strict=True)
        ],
    )


def known_rows(values: Any, name: str = "sensitive_features") -> np.ndarray:
    """A mask of the rows that have a value in every column."""
    masks = []
    for column in as_columns(values, name):
        codes, distinct = factorize(column)
        masks.append(np.array([*(_spelling(each) != "" for each in distinct), False])[codes])
    known = np.all(masks, axis=0)
    if not known.any():
        raise ValueError(f"{name} is missing in every row. Give it for some.")
    return known


def _read_column(column: pd.Series, kind: str, name: str) -> Groups | np.ndarray:
    boxed = column.dtype == object and not isinstance(column.iloc[0], str)
    if boxed and infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal"):
        column = pd.to_numeric(column)
    numeric = is_numeric_dtype(column)
    if kind == "auto" and column.dtype.kind == "f":
        numbers = column.to_numpy(float, na_value=0)
        kind = "auto" if (numbers == np.rint(numbers)).all() else "continuous"
    if kind == "continuous":
        return _read_quantity(column, name)

    # Codes follow first appearance, so that renaming the groups changes nothing.
    codes, distinct = factorize(column)
    names = distinct.tolist()
    if codes.min() < 0 or any(_spelling(group) == "" for group in names):
        raise _missing(name)
    if (
        kind == "auto"
        and (numeric or column.dtype.kind in "mM")
        and len(names) > _MOST_WHOLE_VALUES
    ):
        raise ValueError(
            f"{name} has {len(names)} distinct whole values, which may be a quantity or codes. "
            'Set sensitive_type to "continuous" or "categorical".'
        )
    check_spellings(names, name)
    return Groups(codes, names)


def check_spellings(values: list[Any], name: str) -> None:
    spellings = defaultdict(list)
    for value in values:
        spellings[_spelling(value)].append(value)
    if alike := [variants for variants in spellings.values() if len(variants) > 1]:
        raise ValueError(
            f"{name} has values that differ only in case, spaces or type: {alike}. Give each one "
            "spelling."
        )


def _read_quantity(column: pd.Series, name: str) -> np.ndarray:
    if column.isna().any():
        raise _missing(name)
    try:
        numbers = pd.to_numeric(column).to_numpy(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f'{name} is not numeric, so it cannot be continuous. Set sensitive_type="categorical".'
        ) from error
    if np.isinf(numbers).any():
        raise ValueError(f"{name} holds infinity. Drop those rows, or give them a finite value.")
    return numbers


def _missing(name: str) -> ValueError:
    return ValueError(
        f"{name} has missing values. Drop those rows, give them a value, or set "
        'missing_attribute="ignore" on a classifier, regressor or scorer.'
    )


def _spelling(group: Any) -> str:
    return " ".join(str(group).casefold().split())


def _quintiles(values: np.ndarray, weights: np.ndarray | None) -> Groups:
    weights = np.ones(len(values)) if weights is None else weights
    edges = np.quantile(values, _QUINTILES, method="inverted_cdf", weights=weights)
    # Many rows tied at the top are a group of their own, not a reason to have only one.
    lower = values[values < values.max()]
    edges = np.unique(np.minimum(edges, lower.max())) if len(lower) else edges[:0]
    bounds = [-np.inf, *edges, np.inf]
    codes, bins = pd.factorize(edges.searchsorted(values))
    return Groups(codes, [f"({bounds[i]:.4g}, {bounds[i + 1]:.4g}]" for i in bins])


def _intersect(columns: list[Groups]) -> Groups:
    if len(columns) == 1:
        return columns[0]
    codes = np.zeros_like(columns[0].codes)
    names: list[tuple[Any, ...]] = [()]
    for column in columns:
        width = len(column.names)
        codes, pairs = pd.factorize(codes * width + column.codes)
        names = [(*names[pair // width], column.names[pair % width]) for pair in pairs]
    return Groups(codes, names)
