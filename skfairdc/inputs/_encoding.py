"""The built-in encoding of a table into the inputs of a network."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from skfairdc.inputs._bins import tree_edges
from skfairdc.inputs._columns import categorical_mask, column, read_categories, read_numbers
from skfairdc.inputs._containers import Table, as_table

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 2_000_000  # what scales and edges are learnt from
_MOST_BINNED = 32
_MOST_CATEGORIES = 5000
_FEWEST_ROWS = 10  # of a category with an input of its own
_FARTHEST = 10  # standard deviations


class TableEncoder(BaseEstimator):
    """Standardised numbers, one-hot categories, and numbers cut where the target changes.

    Each bin of a number has a one-hot input, which lets a network learn a spike at once, and each
    edge has a step input, which lets neighbouring bins share what they learn.
    """

    def __init__(self, categorical_features: Any = "from_dtype") -> None:
        self.categorical_features = categorical_features

    def fit(self, X: Table, targets: np.ndarray, weights: np.ndarray) -> Self:
        """Learn from ``targets`` of shape (n, k), one-hot for classes, and positive weights."""
        categorical = categorical_mask(X, self.categorical_features)
        self.numeric_ = np.flatnonzero(~categorical)
        self.categories_ = {
            position: _common_categories(column(X, position), weights)
            for position in np.flatnonzero(categorical).tolist()
        }

        numbers = read_numbers(X, self.numeric_)
        size = min(_SAMPLE_ROWS, max(1000, _SAMPLE_CELLS // X.shape[1]))
        if len(weights) > size:
            rows = np.sort(np.random.default_rng(0).choice(len(weights), size, replace=False))
            numbers, targets, weights = numbers[rows], targets[rows], weights[rows]
        numbers = _dense(numbers)
        self.mean_, self.scale_ = _moments(numbers, weights)

        standard = np.nan_to_num((numbers - self.mean_) / self.scale_, copy=False)
        centred = (targets - np.average(targets, axis=0, weights=weights)) * weights[:, None]
        promising = np.argsort(-np.square(centred.T @ standard).sum(0), kind="stable")
        edges = {
            int(place): tree_edges(numbers[:, place], targets, weights)
            for place in np.sort(promising[:_MOST_BINNED])
        }
        self.edges_ = {place: cuts for place, cuts in edges.items() if len(cuts)}
        self.incomplete_ = np.flatnonzero(np.isnan(numbers).any(0))
        return self

    def rows(self, X: Table) -> "EncodedRows":
        """The encoded table, held compactly and made dense a slice at a time."""
        numbers = read_numbers(X, self.numeric_)
        codes = np.empty((X.shape[0], len(self.categories_) + len(self.edges_)), dtype=np.int16)
        for slot, (position, categories) in enumerate(self.categories_.items()):
            seen, distinct = read_categories(column(X, position))
            known = {category: code for code, category in enumerate(categories)}
            codes[:, slot] = np.array([known.get(value, -1) for value in distinct])[seen]
        for slot, (place, edges) in enumerate(self.edges_.items(), len(self.categories_)):
            values = _dense(numbers[:, [place]]).ravel()
            codes[:, slot] = np.where(np.isnan(values), -1, edges.searchsorted(values))
        return EncodedRows(self, numbers, codes)

    def transform(self, X: Any) -> np.ndarray:
        """What the network sees: a float32 array with a row for each row of ``X``."""
        return self.rows(as_table(X))[:]


class EncodedRows:
    """Indexed by rows, gives their inputs: numbers, marks of missing ones, categories, bins.

    ``codes`` has a column for each categorical and each binned column; -1 switches on nothing.
    """

    def __init__(self, encoder: TableEncoder, numbers: Table, codes: np.ndarray) -> None:
        self.encoder, self.numbers, self.codes = encoder, numbers, codes
        self.bin_inputs = [_bin_inputs(len(edges)) for edges in encoder.edges_.values()]
        widths = [len(encoder.numeric_) + len(encoder.incomplete_)]
        widths += [len(categories) for categories in encoder.categories_.values()]
        self.ends = np.cumsum(widths + [table.shape[1] for table in self.bin_inputs])
        self.shape = len(codes), int(self.ends[-1])

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        encoder, ends, codes = self.encoder, self.ends, _take(self.codes, rows)
        inputs = np.zeros((len(codes), self.shape[1]), dtype=np.float32)
        numbers = (_dense(_take(self.numbers, rows)) - encoder.mean_) / encoder.scale_
        missing = np.isnan(numbers)
        numbers[missing] = 0
        inputs[:, : numbers.shape[1]] = numbers.clip(-_FARTHEST, _FARTHEST)
        inputs[:, numbers.shape[1] : ends[0]] = missing[:, encoder.incomplete_]

        first_bin = len(encoder.categories_)
        categories = codes[:, :first_bin]
        places = np.arange(0, inputs.size, self.shape[1])[:, None] + ends[:first_bin] + categories
        inputs.reshape(-1)[places[categories >= 0]] = 1
        for slot, table in enumerate(self.bin_inputs, first_bin):
            inputs[:, ends[slot] : ends[slot + 1]] = table.take(codes[:, slot], axis=0)
        return inputs


@cache
def _bin_inputs(n_edges: int) -> np.ndarray:
    """A row for each bin, of its one-hot code and its steps; and a last row of zeros."""
    inputs = np.hstack([np.eye(n_edges + 1), np.tri(n_edges + 1, n_edges, -1)])
    return np.pad(inputs, ((0, 1), (0, 0))).astype(np.float32)


def _take(table: Table, rows: slice | np.ndarray) -> Table:
    # take is several times faster than indexing, but copies any array that is not in C order.
    if isinstance(table, np.ndarray) and isinstance(rows, np.ndarray) and table.flags.c_contiguous:
        return table.take(rows, axis=0)
    return table[rows]


class PlainEncoder(BaseEstimator):
    """No encoding: numbers reach the network as they are."""

    def fit(self, X: Table, targets: np.ndarray, weights: np.ndarray) -> Self:
        return self

    def rows(self, X: Table) -> "PlainRows":
        if categorical_mask(X, None).any():
            raise ValueError('X holds text or categories. Make it numeric, or set encoding="auto".')
        numbers = read_numbers(X, np.arange(X.shape[1]))
        if np.isnan(numbers.sum()):
            raise ValueError('X holds NaN. Impute the missing values, or set encoding="auto".')
        return PlainRows(numbers)

    def transform(self, X: Any) -> np.ndarray:
        """What the network sees: a float32 array with a row for each row of ``X``."""
        return self.rows(as_table(X))[:]


@dataclass(frozen=True)
class PlainRows:
    """Indexed by rows, gives a dense float32 copy of them."""

    numbers: Table

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        numbers = self.numbers[rows]
        numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
        return np.array(numbers, dtype=np.float32, order="C", copy=isinstance(rows, slice) or None)


def _dense(numbers: Table) -> np.ndarray:
    return np.asarray(numbers.toarray() if sparse.issparse(numbers) else numbers, dtype=float)


def _moments(numbers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and scale. A column of two values is scaled like a one-hot code, however rare one is."""
    known = ~np.isnan(numbers)
    total = np.maximum(weights @ known, np.finfo(float).tiny)
    mean = weights @ np.where(known, numbers, 0) / total
    spread = np.sqrt(weights @ np.where(known, numbers - mean, 0) ** 2 / total)
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    two_valued = ((numbers == low) | (numbers == high) | ~known).all(0)
    scale = np.where(two_valued, high - low, spread)
    return mean, np.where(scale > 0, scale, 1)


def _common_categories(values: pd.Series, weights: np.ndarray) -> list[Any]:
    """The categories that get an input. Rare and unseen ones switch on nothing."""
    codes, categories = read_categories(values)
    counts = np.bincount(codes, weights / min(1, weights.mean()))
    fewest = min(_FEWEST_ROWS, counts.sum() / 200, counts.max())
    common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= fewest)]
    if len(common) > _MOST_CATEGORIES:
        raise ValueError(
            f"Column {values.name!r} of X has {len(common):,} common categories, and the limit is "
            f"{_MOST_CATEGORIES:,}. Merge them, or encode it with TargetEncoder."
        )
    return [categories[code] for code in common]
