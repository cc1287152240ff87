"""An encoded table, held compactly and laid out a slice of rows at a time."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skfairdc.inputs._containers import Table, as_dense

_FARTHEST = 10  # standard deviations
_MOSTLY_ZEROS = 0.1  # the share of other numbers, below which skipping the zeros pays


class EncodedRows:
    """Indexed by rows, gives their inputs: numbers, marks of missing ones, categories, bins.

    ``codes`` has a column for each categorical and each binned column; -1 switches on nothing.
    """

    def __init__(self, encoder: Any, numbers: Table, codes: np.ndarray) -> None:
        self.encoder, self.numbers, self.codes = encoder, numbers, codes
        self.bin_inputs = [_bin_inputs(len(edges)) for edges in encoder.edges_.values()]
        widths = [len(encoder.numeric_) + len(encoder.incomplete_)]
        widths += [len(categories) for categories in encoder.categories_.values()]
        self.ends = np.cumsum(widths + [table.shape[1] for table in self.bin_inputs])
        self.shape = len(codes), int(self.ends[-1])

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        ends, codes = self.ends, _take(self.codes, rows)
        inputs = np.zeros((len(codes), self.shape[1]), dtype=np.float32)
        inputs[:, : ends[0]] = self._numbers(rows)

        first_bin = len(self.encoder.categories_)
        categories = codes[:, :first_bin]
        places = np.arange(0, inputs.size, self.shape[1])[:, None] + ends[:first_bin] + categories
        inputs.reshape(-1)[places[categories >= 0]] = 1
        for slot, table in enumerate(self.bin_inputs, first_bin):
            inputs[:, ends[slot] : ends[slot + 1]] = table.take(codes[:, slot], axis=0)
        return inputs

    def factors(self, rows: slice | np.ndarray) -> tuple[np.ndarray, Any]:
        """``numbers`` and sparse ``slots``: the inputs are ``slots @ expansion + [numbers, 0]``.

        A row has one slot for each of its codes, so a product need not touch its many zeros.
        """
        places = _take(self.codes, rows) + self._first_slots
        if not self._skips_zeros:
            return self._numbers(rows), self._slots(places)
        # Each row takes the last slot, which holds a row of zeros, and adds how it differs.
        last = self.expansion.shape[0] - 1
        slots = self._slots(np.pad(places, ((0, 0), (0, 1)), constant_values=last))
        numbers = sparse.csr_array(_take(self.numbers, rows), copy=True)
        numbers.sum_duplicates()
        changes = self._standard(numbers.data, numbers.indices) - self._zeros[numbers.indices]
        slots += sparse.csr_array((changes, numbers.indices, numbers.indptr), slots.shape)
        return np.empty((len(places), 0), np.float32), slots

    @cached_property
    def expansion(self) -> Any:
        """The inputs that each slot stands for."""
        expansion = sparse.block_diag(self._blocks, "csr", np.float32)
        if not self._skips_zeros:
            return expansion
        zeros = np.pad(self._zeros, (0, self.shape[1] - self.ends[0]))
        return sparse.vstack([expansion, sparse.csr_array(zeros[None])], "csr", np.float32)

    @property
    def entries(self) -> float:
        """About how many numbers and slots the factors have for each row."""
        share = self._share_not_zero if self._skips_zeros else 1
        return share * self.ends[0] + self.codes.shape[1]

    def _numbers(self, rows: slice | np.ndarray) -> np.ndarray:
        numbers, incomplete = as_dense(_take(self.numbers, rows)), self.encoder.incomplete_
        standard = self._standard(numbers, slice(None))
        return (
            np.hstack([standard, np.isnan(numbers[:, incomplete])]) if len(incomplete) else standard
        )

    def _standard(self, numbers: np.ndarray, columns: Any) -> np.ndarray:
        centred = numbers - self.encoder.mean_[columns]
        centred /= self.encoder.scale_[columns]
        centred[np.isnan(centred)] = 0
        return centred.clip(-_FARTHEST, _FARTHEST, out=centred).astype(np.float32)

    @cached_property
    def _zeros(self) -> np.ndarray:
        """The inputs that a row of zeros gives, in float64, in which differences are exact."""
        return self._standard(np.zeros(self.numbers.shape[1]), slice(None)).astype(float)

    @cached_property
    def _share_not_zero(self) -> float:
        """Told from the values, so that a sparse matrix trains exactly as its dense twin does."""
        sample = as_dense(self.numbers[:: max(1, self.shape[0] // 100)])
        return np.count_nonzero(sample) / sample.size if sample.size else 1

    @property
    def _skips_zeros(self) -> bool:
        return self._share_not_zero < _MOSTLY_ZEROS and not len(self.encoder.incomplete_)

    @cached_property
    def _blocks(self) -> list[Any]:
        """Of the expansion: for the numbers, then for each coded column, from its code -1 on."""
        blocks = [sparse.eye_array(self.ends[0] * self._skips_zeros, self.ends[0])]
        for categories in self.encoder.categories_.values():
            blocks.append(sparse.eye_array(len(categories) + 1, len(categories), k=-1))
        return blocks + [sparse.coo_array(np.roll(table, 1, axis=0)) for table in self.bin_inputs]

    @cached_property
    def _first_slots(self) -> np.ndarray:
        return np.cumsum([block.shape[0] for block in self._blocks], dtype=np.int32)[:-1] + 1

    def _slots(self, places: np.ndarray) -> Any:
        starts = places.shape[1] * np.arange(len(places) + 1, dtype=np.int32)
        parts = np.ones(places.size, np.float32), places.ravel(), starts
        return sparse.csr_array(parts, (len(places), self.expansion.shape[0]))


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


@dataclass(frozen=True)
class PlainRows:
    """Indexed by rows, gives a dense float32 copy of them."""

    numbers: Table

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        numbers = as_dense(self.numbers[rows])
        return np.array(numbers, dtype=np.float32, order="C", copy=isinstance(rows, slice) or None)
