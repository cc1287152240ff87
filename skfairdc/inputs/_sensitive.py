"""The sensitive attribute: one column or several, of groups or of quantities."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from skfairdc.inputs._columns import as_numbers, is_time
from skfairdc.inputs._containers import as_columns, as_pandas, factorize
from skfairdc.inputs._matching import check_length, check_same_order, matched_columns
from skfairdc.inputs._refusals import Refusals
from skfairdc.inputs._spelling import folded, meaning, plain

FEWEST_ROWS = 30  # of a group whose rates can be measured
_TYPES = ("auto", "categorical", "continuous")
_MOST_WHOLE_VALUES = 20
_MOST_GROUPS = 10_000
_QUINTILES = (0.2, 0.4, 0.6, 0.8)
_ROUNDING = 0.001  # of a probability that is written with three digits


class Groups(NamedTuple):
    """A code for each row, which is -1 where the group is not known, and the name of each code."""

    codes: np.ndarray
    names: list[Any]

    def in_order(self, order: Any) -> Groups:
        """Coded anew, so that the group whose code was ``order[i]`` has the code i."""
        codes = np.append(np.argsort(order), -1)[self.codes]
        return Groups(codes, [self.names[code] for code in order])

    def by_appearance(self) -> Groups:
        """Coded in the order in which they first occur, so that renaming them changes no model."""
        order = pd.unique(np.append(self.codes, np.arange(len(self.names))))
        return self.in_order(order[order >= 0])

    def like(self, known: list[Any]) -> Groups:
        """Coded by the ``known`` names however they are spelt here, and any others after them."""
        by_spelling = {plain_name(name): code for code, name in enumerate(known)}
        by_meaning = {_meanings(name): code for code, name in enumerate(known)}
        names, codes = list(known), []
        for name in self.names:
            codes.append(by_spelling.get(plain_name(name), by_meaning.get(_meanings(name))))
            if codes[-1] is None:
                codes[-1] = len(names)
                names.append(name)
        return Groups(np.array([*codes, -1])[self.codes], names)


@dataclass(frozen=True)
class Attribute:
    """Checked columns of the attribute: ``Groups``, or if continuous floats, NaN where missing."""

    name: str
    columns: list[Groups | np.ndarray]
    column_names: list[Any]

    @property
    def types(self) -> list[str]:
        return ["categorical" if isinstance(c, Groups) else "continuous" for c in self.columns]

    def positions(self, columns: Any) -> list[int]:
        """Of one column or a sequence of them, given by name or by position."""
        found = []
        for column in columns if isinstance(columns, list | tuple) else [columns]:
            if column in self.column_names:
                found.append(self.column_names.index(column))
            elif isinstance(column, Integral) and 0 <= int(column) < len(self.columns):
                found.append(int(column))
            else:
                known = [place if n is None else n for place, n in enumerate(self.column_names)]
                raise ValueError(f"{self.name} has no column {column!r}. Its columns are {known}.")
        return found

    def select(self, positions: Sequence[int]) -> Attribute:
        names = [self.column_names[place] for place in positions]
        return Attribute(self.name, [self.columns[place] for place in positions], names)

    def edges(self, weights: np.ndarray | None = None) -> list[np.ndarray | None]:
        """For each continuous column, those between its quintiles."""
        return [None if isinstance(c, Groups) else _quintiles(c, weights) for c in self.columns]

    def intersections(self, edges: Sequence[np.ndarray | None]) -> Groups:
        """Of all columns, continuous ones cut at ``edges``. Codes follow the sorted names."""
        pairs = zip(self.columns, edges, strict=True)
        return _intersect([c if isinstance(c, Groups) else _binned(c, cuts) for c, cuts in pairs])

    def groups(self, weights: np.ndarray | None = None) -> Groups:
        """The intersections, with quintiles, of which there must be two or more."""
        groups = self.intersections(self.edges(weights))
        self.check_has_gap(groups)
        return groups

    def check_has_gap(self, groups: Groups) -> None:
        """Refuse too few groups to compare, or too many."""
        if not groups.names:
            raise ValueError(f"{self.name} is missing in every row. Give it for some.")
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

    def coordinates(self, weights: np.ndarray | None = None, *, standardise: bool) -> np.ndarray:
        """What distances are taken between: (n,) group codes, or else (n, q) floats."""
        categorical = [c for c in self.columns if isinstance(c, Groups)]
        continuous = [c for c in self.columns if not isinstance(c, Groups)]
        if not continuous:
            return _intersect(categorical).codes
        points = np.nan_to_num(np.column_stack(continuous))  # such rows have no weight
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
    missing_attribute: str = "raise",
    *,
    keep: np.ndarray | None = None,
    name: str = "sensitive_features",
    other: str = "X",
    column_names: Sequence[Any] = (),
) -> Attribute:
    """Check that ``values`` has the ``n_rows`` of ``other``, and read those that ``keep`` picks.

    ``column_names``, if there are any, are those of the attribute that the model is fitted on.
    """
    check_missing_attribute(missing_attribute)
    columns = as_columns(values, name)
    check_length(len(columns[0]), name, n_rows, other)
    if column_names:
        columns = matched_columns(columns, column_names, name)
    types = list(sensitive_type) if np.ndim(sensitive_type) else [sensitive_type] * len(columns)
    if len(types) != len(columns) or not all(kind in _TYPES for kind in types):
        raise ValueError(
            f"sensitive_type must be one of {_TYPES}, or a list with one of them for each of the "
            f"{len(columns)} columns of {name}; got {sensitive_type!r}."
        )
    read, refusals = [], Refusals()
    for column, kind in zip(columns, types, strict=True):
        label = name if column.name is None else f"{name} (column {column.name!r})"
        with refusals.noted():
            read.append(_read_column(column if keep is None else column[keep], kind, label))
            if missing_attribute == "raise":
                _check_complete(read[-1], label)
    refusals.raise_together()
    attribute = Attribute(name, read, [column.name for column in columns])
    _check_no_probabilities(attribute, types)
    return attribute


def _check_no_probabilities(attribute: Attribute, types: list[str]) -> None:
    """Refuse fractions that were not declared a quantity, if they may be a group's probability."""
    guessed = {
        place: column
        for place, column in enumerate(attribute.columns)
        if types[place] == "auto" and not isinstance(column, Groups)
    }
    suspects = [
        place
        for place, column in guessed.items()
        if np.nanmin(column) >= -_ROUNDING and np.nanmax(column) <= 1 + _ROUNDING
    ]
    if len(guessed) > 1:  # percentages show only in their total
        totals = np.sum(list(guessed.values()), axis=0)
        totals = totals[~np.isnan(totals)]
        if len(totals) and np.allclose(totals, 100, rtol=_ROUNDING * len(guessed)):
            suspects = list(guessed)
    if suspects:
        names = [attribute.column_names[place] for place in suspects]
        where = "" if None in names else f" in {names}"
        raise ValueError(
            f"{attribute.name} has values that look like probabilities{where}. If they are a "
            'quantity, set sensitive_type="continuous". If they are each person\'s probability of '
            "a group, they cannot certify the groups' rates: give the recorded groups where there "
            'are any, and set missing_attribute="ignore".'
        )


def _check_complete(column: Groups | np.ndarray, name: str) -> None:
    if column.codes.min() < 0 if isinstance(column, Groups) else np.isnan(column).any():
        raise ValueError(
            f"{name} has missing values. Drop those rows, give them a value, or set "
            'missing_attribute="ignore" on the estimator, scorer, report or comparison.'
        )


def weights_of_known(sensitive_features: Any, sample_weight: Any, missing_attribute: str) -> Any:
    """Weights for a metric, which are 0 for the rows that ``missing_attribute`` ignores."""
    check_missing_attribute(missing_attribute)
    if missing_attribute == "raise":
        return sample_weight
    check_same_order(sensitive_features=sensitive_features, sample_weight=sample_weight)
    columns = as_columns(sensitive_features, "sensitive_features")
    known = np.all([_factorized(column).codes >= 0 for column in columns], axis=0)
    if not known.any():
        raise ValueError("sensitive_features is missing in every row. Give it for some.")
    if sample_weight is None:
        return known
    check_length(len(sample_weight), "sample_weight", len(known), "sensitive_features")
    return np.asarray(as_pandas(sample_weight), float) * known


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

    codes, names = _factorized(column)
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


def _factorized(column: pd.Series) -> Groups:
    """Blank text counts as missing."""
    codes, distinct = factorize(column)
    names = distinct.tolist()
    filled = np.array([*(not isinstance(name, str) or folded(name) != "" for name in names), False])
    if filled[:-1].all():
        return Groups(codes, names)
    return Groups(np.where(filled, filled.cumsum() - 1, -1)[codes], list(compress(names, filled)))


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
    if np.isinf(numbers).any():
        raise ValueError(f"{name} holds infinity. Drop those rows, or give them a finite value.")
    return numbers


def plain_name(name: Any) -> Any:
    """A group's name in a form that can be saved."""
    return tuple(map(plain, name)) if isinstance(name, tuple) else plain(name)


def _meanings(name: Any) -> tuple[Any, ...]:
    return tuple(meaning(plain(part)) for part in (name if isinstance(name, tuple) else [name]))


def _quintiles(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    known = ~np.isnan(values)
    if not known.any():
        return np.empty(0)
    values, weights = values[known], np.ones(known.sum()) if weights is None else weights[known]
    edges = np.quantile(values, _QUINTILES, method="inverted_cdf", weights=weights)
    # Many rows tied at the top are a group of their own, not a reason to have only one.
    lower = values[values < values.max()]
    return np.unique(np.minimum(edges, lower.max())) if len(lower) else edges[:0]


def _binned(values: np.ndarray, edges: Any) -> Groups:
    # Enough digits to tell the bins apart by name.
    digits = next(n for n in range(4, 18) if len({f"{e:.{n}g}" for e in edges}) == len(edges))
    bounds = [f"{edge:.{digits}g}" for edge in (-np.inf, *edges, np.inf)]
    codes = np.where(np.isnan(values), -1, edges.searchsorted(values))
    return Groups(codes, [f"({low}, {high}]" for low, high in pairwise(bounds)])


def _intersect(columns: list[Groups]) -> Groups:
    if len(columns) == 1:
        return columns[0]
    known = np.all([column.codes >= 0 for column in columns], axis=0)
    codes = np.zeros(np.count_nonzero(known), np.intp)
    names: list[tuple[Any, ...]] = [()]
    for column in columns:
        width = len(column.names)
        codes, pairs = pd.factorize(codes * width + column.codes[known], sort=True)
        names = [(*names[pair // width], column.names[pair % width]) for pair in pairs]
    every = np.full(len(known), -1)
    every[known] = codes
    return Groups(every, names)
