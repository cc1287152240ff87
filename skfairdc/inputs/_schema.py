"""What the training rows' columns held, and later rows read in those terms."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from skfairdc.inputs._categories import MISSING, Categories, distinct_values
from skfairdc.inputs._columns import (
    categorical_mask,
    check_categories,
    column,
    declared_mask,
    is_free_text,
    is_numeric_array,
    is_quantity,
    is_time,
    read_numbers,
)
from skfairdc.inputs._containers import Table
from skfairdc.inputs._refusals import Refusals
from skfairdc.inputs._spelling import meaning
from skfairdc.inputs._surprises import Coded, ReadTable, Usual

_MOST_CATEGORIES = 5000
_FEWEST_ROWS = 10  # of a category with an input of its own
_RESPELLABLE = ("string", "integer", "floating", "mixed-integer", "mixed-integer-float", "boolean")


@dataclass(frozen=True)
class Schema:
    """Columns are known by their positions.

    Attributes
    ----------
    numeric : array of int
    times : array of bool, or None if it is not known
        Which of the numeric columns held dates or durations.
    categories : dict of int to Categories
    usual : Usual
    """

    numeric: np.ndarray
    times: np.ndarray | None
    categories: dict[int, Categories]
    usual: Usual

    @classmethod
    def for_network(cls, X: Table, categorical_features: Any) -> Self:
        """Every column is a number or a category, and only common categories are named."""
        declared = declared_mask(X, categorical_features)
        categorical = declared | categorical_mask(X)
        categories, refusals = {}, Refusals()
        for position in np.flatnonzero(categorical).tolist():
            values = column(X, position)
            with refusals.noted():
                if not declared[position]:
                    check_categories(values)
                categories[position] = _common_categories(values)
        with refusals.noted():
            schema = cls._of(X, np.flatnonzero(~categorical), categories)
        refusals.raise_together()
        return schema

    @classmethod
    def for_other_model(cls, X: Table) -> Self:
        """All categories are named. Documents and other objects are left to the model."""
        if is_numeric_array(X):
            return cls._of(X, np.arange(X.shape[1]), {})
        numeric, categories = [], {}
        for position in range(X.shape[1]):
            values = column(X, position)
            if is_quantity(values):
                numeric.append(position)
            elif _can_respell(values):
                categories[position] = Categories.learn(values, 0)
        return cls._of(X, np.array(numeric, int), categories)

    @classmethod
    def _of(cls, X: Table, numeric: np.ndarray, categories: dict[int, Categories]) -> Self:
        times = [not is_numeric_array(X) and is_time(column(X, each)) for each in numeric.tolist()]
        schema = cls(numeric, np.array(times, bool), categories, None)  # type: ignore[arg-type]
        return replace(schema, usual=Usual.of(schema.batch(X)))

    def read(self, X: Table) -> ReadTable:
        """``X`` as numbers and codes, with a message if it is unlike the training rows."""
        batch = self.batch(X)
        self.usual.check(batch)
        return batch

    def respell(self, X: Table) -> Table:
        """``X`` with its numbers and categories written as the training rows had them."""
        batch = self.read(X)
        changes = {each.position: _respelt(column(X, each.position), each) for each in batch.coded}
        for place, position in enumerate([] if is_numeric_array(X) else self.numeric.tolist()):
            if not is_quantity(column(X, position)):
                timed = self.times is not None and self.times[place]
                numbers = batch.numbers[:, place]
                changes[position] = pd.to_datetime(numbers, unit="s") if timed else numbers
        changes = {position: values for position, values in changes.items() if values is not None}
        if not changes:
            return X
        frame = pd.DataFrame(X).copy(deep=False)
        for position, values in changes.items():
            frame.isetitem(position, values)
        return frame if isinstance(X, pd.DataFrame) else frame.to_numpy()

    def batch(self, X: Table) -> ReadTable:
        """``X`` as numbers and codes."""
        coded = []
        for position, categories in self.categories.items():
            rows, distinct = distinct_values(column(X, position))
            codes = np.array([categories.code(value) for value in distinct], np.int32)
            coded.append(Coded(position, categories, distinct, codes, rows))
        return ReadTable(X, self.numeric, read_numbers(X, self.numeric, self.times), coded)

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and arrays, for saving."""
        categories = [
            {"position": position}
            | {each.name: getattr(found, each.name) for each in fields(found)}
            for position, found in self.categories.items()
        ]
        return vars(self) | {"categories": categories, "usual": vars(self.usual)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        columns = [dict(each) for each in saved["categories"]]
        categories = {each.pop("position"): Categories(**each) for each in columns}
        return cls(saved["numeric"], saved["times"], categories, Usual(**saved["usual"]))


def _common_categories(values: pd.Series) -> Categories:
    # A small table needs fewer rows of a category, but one row is never common.
    found = Categories.learn(values, min(_FEWEST_ROWS, max(2, len(values) / 200)))
    if len(found.names) > _MOST_CATEGORIES:
        raise ValueError(
            f"Column {values.name!r} of X has {len(found.names):,} common categories, and the "
            f"limit is {_MOST_CATEGORIES:,}. Merge them, or use TargetEncoder."
        )
    return found


def _can_respell(values: pd.Series) -> bool:
    held = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
    return infer_dtype(held) in _RESPELLABLE and not is_free_text(values)


def _respelt(values: pd.Series, coded: Coded) -> Any:
    """The column in the training rows' spellings, or None if it has them already."""
    names = coded.categories.names
    kinds = {isinstance(name, str) for name in names if name is not None}

    def spell(value: Any, code: int) -> Any:
        if code >= 0 or code == MISSING:
            return names[code] if code >= 0 else None
        # An unseen value takes the column's type, since encoders refuse a mixture.
        return str(value) if kinds == {True} else meaning(value) if kinds == {False} else value

    spelt = [spell(*each) for each in zip(coded.distinct, coded.codes.tolist(), strict=True)]
    if spelt == coded.distinct and not is_time(values):
        return None
    respelt = pd.Series([np.nan if value is None else value for value in spelt]).take(coded.rows)
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    return (respelt.astype("category") if is_categorical else respelt).array
