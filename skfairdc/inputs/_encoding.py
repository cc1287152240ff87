"""The built-in encoding of a table into the inputs of a network."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from skfairdc.inputs._bins import bin_codes, tree_edges
from skfairdc.inputs._columns import categorical_mask, column_name, read_numbers
from skfairdc.inputs._containers import Table, as_dense, as_table
from skfairdc.inputs._encoded import EncodedRows, PlainRows
from skfairdc.inputs._factored import MOSTLY_ZEROS
from skfairdc.inputs._ranks import Ranks
from skfairdc.inputs._schema import Schema

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 2_000_000  # what scales and edges are learnt from
_MOST_BINNED = 32
_UNDAMPED = 32  # the variance that columns of noise may have together
_FARTHEST = 10  # standard deviations, at which an input is clipped
_ALIKE = 10  # the factor by which values in one unit may differ in size
_HUGE = 1e150  # beyond it a square overflows


class TableEncoder(BaseEstimator):
    """Standardised numbers, one-hot categories, and numbers cut where the target changes.

    Each bin of a number has a one-hot input, which lets a network learn a spike at once, and each
    edge has a step input, which lets neighbouring bins share what they learn. A skewed number also
    comes as its rank.
    """

    def __init__(self, categorical_features: Any = "from_dtype") -> None:
        self.categorical_features = categorical_features

    def fit(self, X: Table, targets: np.ndarray, weights: np.ndarray) -> Self:
        """Learn from ``targets`` of shape (n, k), one-hot for classes, and positive weights."""
        self.schema_ = Schema.for_network(X, self.categorical_features)
        numbers = read_numbers(X, self.schema_.numeric)
        size = min(_SAMPLE_ROWS, max(1000, _SAMPLE_CELLS // X.shape[1]))
        if len(weights) > size:
            rows = np.sort(np.random.default_rng(0).choice(len(weights), size, replace=False))
            numbers, targets, weights = numbers[rows], targets[rows], weights[rows]
        numbers = np.asarray(as_dense(numbers), dtype=float).clip(-_HUGE, _HUGE)
        self.ranks_, self.farthest_ = Ranks.learn(numbers), _FARTHEST
        widened = self.ranks_.appended(numbers)
        self.mean_, self.scale_ = _moments(widened, weights)
        _share_a_scale(self.scale_, numbers)

        standard = np.nan_to_num((widened - self.mean_) / self.scale_, copy=False)
        centred = (targets - np.average(targets, axis=0, weights=weights)) * weights[:, None]
        covariances = np.square(centred.T @ standard)
        promise, by_rank = np.split(covariances.sum(0), [numbers.shape[1]])
        np.maximum.at(promise, self.ranks_.places, by_rank)
        promising = np.argsort(-promise, kind="stable")
        self.scale_ *= _damping(covariances, np.square(centred), np.square(standard), weights)
        rivals = max(1, numbers.shape[1] / _MOST_BINNED)
        by_target = np.ascontiguousarray(targets.T, float)
        edges = {
            int(place): tree_edges(numbers[:, place].copy(), by_target, weights, rivals)
            for place in np.sort(promising[:_MOST_BINNED])
        }
        self.edges_ = {place: cuts for place, cuts in edges.items() if len(cuts)}
        self.incomplete_ = np.flatnonzero(np.isnan(numbers).any(0))
        return self

    def rows(self, X: Table) -> EncodedRows:
        """The encoded table, held as numbers and codes."""
        _, _, numbers, coded = self.schema_.read(X)
        codes = np.empty((X.shape[0], len(coded) + len(self.edges_)), dtype=np.int16)
        for slot, each in enumerate(coded):
            codes[:, slot] = np.maximum(each.codes, -1)[each.rows]
        if self.edges_:
            codes[:, len(coded) :] = bin_codes(numbers, self.edges_)
        return EncodedRows(self, numbers, codes)

    def transform(self, X: Any) -> np.ndarray:
        """What the network sees: a float32 array with a row for each row of ``X``."""
        return self.rows(as_table(X))[:]


class PlainEncoder(BaseEstimator):
    """No encoding: numbers reach the network as they are."""

    def fit(self, X: Table, targets: np.ndarray, weights: np.ndarray) -> Self:
        return self

    def rows(self, X: Table) -> PlainRows:
        if positions := np.flatnonzero(categorical_mask(X)).tolist():
            names = [column_name(X, each) for each in positions]
            raise ValueError(
                f"X holds text or categories, in the columns {names}. Make them numeric, or set "
                'encoding="auto".'
            )
        numbers = read_numbers(X, np.arange(X.shape[1]))
        if np.isnan(numbers.sum()):
            raise ValueError('X holds NaN. Impute the missing values, or set encoding="auto".')
        return PlainRows(numbers)

    def transform(self, X: Any) -> np.ndarray:
        """What the network sees: an array with a row for each row of ``X``."""
        return self.rows(as_table(X))[:]


class IntegerEncoder(PlainEncoder):
    """No encoding, for a module that looks its inputs up: they reach it as int64.

    ``padded`` rows are sequences, which may come in any length.
    """

    def __init__(self, padded: bool = False) -> None:
        self.padded = padded

    def rows(self, X: Table) -> PlainRows:
        numbers = super().rows(X).numbers
        if numbers.dtype.kind == "f" and (as_dense(numbers) % 1).any():
            raise ValueError("The module takes integers, such as token ids, and X has fractions.")
        return PlainRows(numbers, np.int64)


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


def _share_a_scale(scales: np.ndarray, numbers: np.ndarray) -> None:
    """Give the rare columns of a table that is mostly zeros one scale, as counts of words have.

    Standardised, a word would weigh the more the rarer it is, and a network would memorise it. A
    column whose values are of another size than most has a unit of its own, and keeps its scale.
    """
    counts = np.count_nonzero(numbers, axis=0)
    if not 0 < counts.sum() < MOSTLY_ZEROS * numbers.size:
        return
    sizes = np.nansum(np.abs(numbers), axis=0) / counts.clip(1)
    usual = np.median(sizes[counts > 0]) or 1.0
    is_alike = (sizes < usual * _ALIKE) & (sizes > usual / _ALIKE) | (counts == 0)
    scales[np.flatnonzero(is_alike & (counts < MOSTLY_ZEROS * len(numbers)))] = usual


def _damping(
    covariances: np.ndarray, targets: np.ndarray, columns: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """A factor on each column's scale, from the squares of all three.

    A network would memorise its rows through hundreds of columns of noise. So those with no clear
    relation to the target shrink, the more the more there are, and can still be learnt from.
    """
    variances = weights @ columns / weights.sum()
    chance = 2 * np.log(max(covariances.size, 1)) * targets.sum(0)[:, None] * variances
    unclear = (covariances < chance).all(0)
    return np.where(unclear, max(1, variances[unclear].sum() / _UNDAMPED) ** 0.75, 1)
