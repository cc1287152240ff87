"""The sensitive attribute: one column or several, of groups or of quantities."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from skfairdc.inputs._columns import as_numbers, is_time
from skfairdc.inputs._containers import as_columns, factorize
from skfairdc.inputs._matching import check_length, check_same_order
from skfairdc.inputs._spelling import folded, meaning, plain

FEWEST_ROWS = 30  # of a group whose rates can be measured
_TYPES = ("auto", "categorical", "continuous")
_MOST_WHOLE_VALUES = 20
_MOST_GROUPS = 10_000
_QUINTILES = (0.2, 0.4, 0.6, 0.8)


class Groups(NamedTuple):
    """A code for each row, and the name of each code."""

    codes: np.ndarray
    names: list[Any]

    def in_order(self, order: Any) -> "Groups":
        """Coded anew, so that the group whose code was ``order[i]`` has the code i."""
        return Groups(np.argsort(order)[self.codes], [self.names[code] for code in order])

    def like(self, known: list[Any]) -> "Groups":
        """Coded by the ``known`` names however they are spelt here, and any others after them."""
        codes: dict[Any, int] = {}
        for key in (_meanings, _spellings):
            codes |= {(key, key(name)): code for code, name in enumerate(known)}
        names, found = list(known), []
        for name in self.names:
            code = codes.get((_spellings, _spellings(name)))
            found.append(
                codes.get((_meanings, _meanings(name)), len(names)) if code is None else code
            )
            names += [name] * (found[-1] == len(names))
        return Groups(np.array(found)[self.codes], names)


@dataclass(frozen=True)
class Attribute:
    """Checked columns of the attribute: ``Groups``, or float64 arrays if continuous."""

    name: str
    columns: list[Groups | np.ndarray]
    column_names: list[Any]

    @property
    def types(self) -> list[str]:
        return ["categorical" if isinstance(c, Groups) else "continuous" for c in self.columns]

    def intersections(self, weights: np.ndarray | None = None) -> Groups:
        """Of all columns, continuous ones cut into quintiles. Codes follow the sorted names."""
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
    n_rows: int,
    *,
    keep: np.ndarray | None = None,
    name: str = "sensitive_features",
    other: str = "X",
) -> Attribute:
    """Check that ``values`` has the ``n_rows`` of ``other``, and read those that ``keep`` picks."""
    columns = as_columns(values, name)
    check_length(len(columns[0]), name, n_rows, other)
    types = list(sensitive_type) if np.ndim(sensitive_type) else [sensitive_type] * len(columns)
    if len(types) != len(columns) or not all(kind in _TYPES for kind in types):
        raise ValueError(
            f"sensitive_type must be one of {_TYPES}, or a list with one of them for each of the "
            f"{len(columns)} columns of {name}; got {sensitive_type!r}."
        )
    read = [
        _read_column(
            column if keep is None else column.iloc[keep],
            kind,
            name if column.name is None else f"{name} (column {column.name!r})",
        )
        for column, kind in zip(columns, types, strict=True)
    ]
    return Attribute(name, read, [column.name for column in columns])


def known_rows(values: Any, name: str = "sensitive_features") -> np.ndarray:
    """A mask of the rows that have a value in every column."""
    masks = []
    for column in as_columns(values, name):
        codes, distinct = factorize(column)
        masks.append(np.array([*(folded(each) != "" for each in distinct), False])[codes])
    known = np.all(masks, axis=0)
    if not known.any():
        raise ValueError(f"{name} is missing in every row. Give it for some.")
    return known


def weights_of_known(sensitive_features: Any, sample_weight: Any, missing_attribute: str) -> Any:
    """Weights for a metric, which are 0 for the rows that ``missing_attribute`` ignores."""
    check_missing_attribute(missing_attribute)
    if missing_attribute == "raise":
        return sample_weight
    check_same_order(sensitive_features=sensitive_features, sample_weight=sample_weight)
    known = known_rows(sensitive_features)
    if sample_weight is None:
        return known
    check_length(len(sample_weight), "sample_weight", len(known), "sensitive_features")
    return np.multiply(sample_weight, known)


def check_missing_attribute(missing_attribute: Any) -> None:
    if missing_attribute not in ("raise", "ignore"):
        raise ValueError(
            f'missing_attribute must be "raise" or "ignore"; got {missing_attribute!r}.'
        )


def _read_column(column: pd.Series, kind: str, name: str) -> Groups | np.ndarray:
    boxed = column.dtype == object and not isinstance(column.iloc[0], str)
    if boxed and infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal"):
        column = pd.to_numeric(column)
    if kind == "auto" and column.dtype.kind == "f":
        numbers = column.to_numpy(float, na_value=0)
        kind = "auto" if (numbers == np.rint(numbers)).all() else "continuous"
    if kind == "continuous":
        return _read_quantity(column, name)

    codes, distinct = factorize(column)
    names = distinct.tolist()
    if codes.min() < 0 or any(folded(group) == "" for group in names):
        raise _missing(name)
    if (
        kind == "auto"
        and len(names) > _MOST_WHOLE_VALUES
        and (is_numeric_dtype(column) or is_time(column))
    ):
        raise ValueError(
            f"{name} has {len(names)} distinct whole values, which may be a quantity or codes. "
            'Set sensitive_type to "continuous" or "categorical".'
        )
    check_spellings(names, name)
    keys = [(0, each, "") if isinstance(each, int | float) else (1, 0, str(each)) for each in names]
    return Groups(codes, names).in_order(sorted(range(len(names)), key=keys.__getitem__))


def check_spellings(values: list[Any], name: str) -> None:
    spellings = defaultdict(list)
    for value in values:
        spellings[folded(value)].append(value)
    if alike := [variants for variants in spellings.values() if len(variants) > 1]:
        raise ValueError(
            f"{name} has values that differ only in case, spaces or type: {alike}. Give each one "
            "spelling."
        )


def _read_quantity(column: pd.Series, name: str) -> np.ndarray:
    try:
        numbers = as_numbers(column)
    except ValueError as error:
        raise ValueError(
            f'{name} is not numeric, so it cannot be continuous. Set sensitive_type="categorical".'
        ) from error
    if np.isnan(numbers).any():
        raise _missing(name)
    if np.isinf(numbers).any():
        raise ValueError(f"{name} holds infinity. Drop those rows, or give them a finite value.")
    return numbers


def _missing(name: str) -> ValueError:
    return ValueError(
        f"{name} has missing values. Drop those rows, give them a value, or set "
        'missing_attribute="ignore" on the estimator, scorer, report or comparison.'
    )


def _spellings(name: Any) -> tuple[Any, ...]:
    return tuple(map(plain, name if isinstance(name, tuple) else [name]))


def _meanings(name: Any) -> tuple[Any, ...]:
    return tuple(map(meaning, _spellings(name)))


def _quintiles(values: np.ndarray, weights: np.ndarray | None) -> Groups:
    weights = np.ones(len(values)) if weights is None else weights
    edges = np.quantile(values, _QUINTILES, method="inverted_cdf", weights=weights)
    # Many rows tied at the top are a group of their own, not a reason to have only one.
    lower = values[values < values.max()]
    edges = np.unique(np.minimum(edges, lower.max())) if len(lower) else edges[:0]
    bounds = [-np.inf, *edges, np.inf]
    codes, bins = pd.factorize(edges.searchsorted(values), sort=True)
    return Groups(codes, [f"({bounds[i]:.4g}, {bounds[i + 1]:.4g}]" for i in bins])


def _intersect(columns: list[Groups]) -> Groups:
    if len(columns) == 1:
        return columns[0]
    codes = np.zeros_like(columns[0].codes)
    names: list[tuple[Any, ...]] = [()]
    for column in columns:
        width = len(column.names)
        codes, pairs = pd.factorize(codes * width + column.codes, sort=True)
        names = [(*names[pair // width], column.names[pair % width]) for pair in pairs]
    return Groups(codes, names)
