"""An encoded table, held compactly and laid out a slice of rows at a time."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from skfairdc.inputs._containers import Table, as_dense

_MOST_KEPT = 2**21  # numbers


class EncodedRows:
    """Indexed by rows, gives their inputs: numbers, ranks, missing marks, categories, bins.

    ``codes`` has a column for each categorical and each binned column; -1 switches on nothing.
    """

    def __init__(self, encoder: Any, numbers: Table, codes: np.ndarray) -> None:
        self.encoder, self.numbers, self.codes = encoder, numbers, codes
        self.bin_inputs = [_bin_inputs(len(edges)) for edges in encoder.edges_.values()]
        self.category_counts = [len(each.names) for each in encoder.schema_.categories.values()]
        widths = [len(encoder.mean_) + len(encoder.incomplete_), *self.category_counts]
        self.ends = np.cumsum(widths + [table.shape[1] for table in self.bin_inputs])
        self.shape = len(codes), int(self.ends[-1])
        self._kept: np.ndarray | None = None

    def keep_leading(self) -> None:
        """Work out the first inputs once, if they are not many, for rows that are read often."""
        if self.shape[0] * self.ends[0] <= _MOST_KEPT:
            self._kept = self.leading(slice(None))

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        ends, codes = self.ends, take(self.codes, rows)
        inputs = np.zeros((len(codes), self.shape[1]), dtype=np.float32)
        inputs[:, : ends[0]] = self.leading(rows)

        first_bin = len(self.category_counts)
        categories = codes[:, :first_bin]
        places = np.arange(0, inputs.size, self.shape[1])[:, None] + ends[:first_bin] + categories
        inputs.reshape(-1)[places[categories >= 0]] = 1
        for slot, table in enumerate(self.bin_inputs, first_bin):
            inputs[:, ends[slot] : ends[slot + 1]] = table.take(codes[:, slot], axis=0)
        return inputs

    def leading(self, rows: slice | np.ndarray) -> np.ndarray:
        """The first inputs, which are not coded: numbers, ranks and marks of missing ones."""
        if self._kept is not None:
            return take(self._kept, rows)
        numbers, incomplete = as_dense(take(self.numbers, rows)), self.encoder.incomplete_
        inputs = self.standardised(self.encoder.ranks_.appended(numbers))
        return np.hstack([inputs, np.isnan(numbers[:, incomplete])]) if len(incomplete) else inputs

    def standardised(self, numbers: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        centred = numbers - self.encoder.mean_[columns]
        centred /= self.encoder.scale_[columns]
        centred[np.isnan(centred)] = 0
        farthest = self.encoder.farthest_
        return centred.clip(-farthest, farthest, out=centred).astype(np.float32)


@cache
def _bin_inputs(n_edges: int) -> np.ndarray:
    """A row for each bin, of its one-hot code and its steps; and a last row of zeros."""
    inputs = np.hstack([np.eye(n_edges + 1), np.tri(n_edges + 1, n_edges, -1)])
    return np.pad(inputs, ((0, 1), (0, 0))).astype(np.float32)


def take(table: Table, rows: slice | np.ndarray) -> Table:
    # take is several times faster than indexing, but copies any array that is not in C order.
    if isinstance(table, np.ndarray) and isinstance(rows, np.ndarray) and table.flags.c_contiguous:
        return table.take(rows, axis=0)
    return table[rows]


@dataclass(frozen=True)
class PlainRows:
    """Indexed by rows, gives a dense copy of them."""

    numbers: Table
    dtype: type = np.float32

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        numbers = as_dense(self.numbers[rows])
        return np.array(numbers, dtype=self.dtype, order="C", copy=isinstance(rows, slice) or None)
