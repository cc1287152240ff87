"""Ranks, for columns in which a wild value, a sentinel or a long tail dwarfs the other values."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

_LEVELS = ndtr(np.linspace(-3, 3, 13))  # the quantiles between which ranks are interpolated
# Of a column with its ranks' normal scores. An exponential column has 0.90, and a lognormal 0.76.
_LEAST_CORRELATION = 0.88
_FEWEST_VARYING = 20  # rows that differ from a column's commonest value


class Ranks(NamedTuple):
    """For some columns, a piecewise-linear map from a value to the normal score of its rank."""

    places: np.ndarray  # (k,): among the numeric columns
    knots: np.ndarray  # (levels, k)
    scores: np.ndarray  # (levels, k)

    @classmethod
    def learn(cls, numbers: np.ndarray) -> Self:
        ascending = np.sort(numbers.T, axis=1)  # with the missing ones last
        counts = np.count_nonzero(ascending[:, 1:] > ascending[:, :-1], axis=1) + 1
        found = {place: _knots(ascending[place]) for place in np.flatnonzero(counts > 2).tolist()}
        skewed = {place: knots for place, knots in found.items() if knots is not None}
        table = np.reshape(list(skewed.values()), (-1, 2, len(_LEVELS))).transpose(1, 2, 0)
        return cls(np.array(list(skewed), int), *table.copy())

    def appended(self, numbers: np.ndarray) -> np.ndarray:
        """The numbers (n, p), followed by the scores of those that have any."""
        if not len(self.places):
            return numbers
        return np.hstack([numbers, self(numbers.T[self.places]).T])

    def __call__(self, values: np.ndarray, which: Any = slice(None)) -> np.ndarray:
        """The scores of ``values`` (m, n), whose rows belong to the m columns ``which``."""
        knots, scores = (np.ascontiguousarray(each[:, which]) for each in self[1:])
        values = values.clip(knots[0, :, None], knots[-1, :, None])
        # With so few knots, comparing against all is faster than a search, which must branch.
        below = (values > knots[1:-1, :, None]).view(np.int8).sum(0, dtype=np.int8)
        segments = below.astype(np.intp) * len(values) + np.arange(len(values))[:, None]
        widths = knots[1:] - knots[:-1]
        slopes = (scores[1:] - scores[:-1]) / np.where(widths > 0, widths, 1)
        return scores.take(segments) + slopes.take(segments) * (values - knots.take(segments))


def _knots(ascending: np.ndarray) -> np.ndarray | None:
    """A column's knots and their scores, or None if its values do as well as its ranks."""
    values = ascending[: np.searchsorted(ascending, np.nan)]
    starts = np.flatnonzero(np.append(True, values[1:] > values[:-1]))
    sizes = np.diff(starts, append=len(values))
    if len(values) - sizes.max() < _FEWEST_VARYING:
        return None
    scores = ndtri((starts + sizes / 2) / len(values)).repeat(sizes)
    if np.corrcoef(values / np.abs(values).max(), scores)[0, 1] >= _LEAST_CORRELATION:
        return None
    rows = (_LEVELS * len(values)).astype(int)
    return np.stack([values[rows], scores[rows]])
