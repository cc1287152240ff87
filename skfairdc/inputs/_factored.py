"""An encoded table as a product of sparse matrices, with which its many zeros cost nothing."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skfairdc.inputs._containers import Table
from skfairdc.inputs._encoded import EncodedRows, PlainRows, take

MOSTLY_ZEROS = 0.1  # the share of other numbers, below which skipping the zeros pays


class FactoredRows:
    """Indexed by rows, gives ``numbers`` and ``slots``, a CSR matrix with an entry for each code.

    The inputs are ``slots @ expansion``, plus ``numbers`` in the first columns. Numbers that are
    mostly zeros get slots too. ``entries`` is about how many numbers and slots a row has.
    """

    def __init__(self, encoded: EncodedRows) -> None:
        self.encoded, self._n_numbers = encoded, encoded.ends[0]
        share = _nonzero_share(encoded.numbers)
        self._skips_zeros = share < MOSTLY_ZEROS
        self.entries = (
            self._n_numbers * (share if self._skips_zeros else 1) + encoded.codes.shape[1]
        )

    def __getitem__(self, rows: slice | np.ndarray) -> tuple[np.ndarray, Any]:
        encoded = self.encoded
        places = take(encoded.codes, rows) + self._first_slots
        if not self._skips_zeros:
            return encoded.leading(rows), self._slots(places)
        # Each row takes the last slot, which holds a row of zeros, and adds how it differs.
        last = self.expansion.shape[0] - 1
        slots = self._slots(np.pad(places, ((0, 0), (0, 1)), constant_values=last))
        numbers = _canonical(take(encoded.numbers, rows))
        if len(incomplete := encoded.encoder.incomplete_):
            slots += self._marks(numbers[:, incomplete], slots.shape)
        if len((ranks := encoded.encoder.ranks_).places):
            ranked = numbers[:, ranks.places].astype(float)
            ranked.data = ranks(ranked.data[:, None], ranked.indices)[:, 0]
            numbers = sparse.hstack([numbers, ranked], "csr")
        changes = encoded.standardised(numbers.data, numbers.indices) - self._zeros[numbers.indices]
        slots += sparse.csr_array((changes, numbers.indices, numbers.indptr), slots.shape)
        return np.empty((len(places), 0), np.float32), slots

    def _marks(self, incomplete: Any, shape: tuple[int, int]) -> Any:
        """Slots for the marks of missing numbers, which follow the numbers and their ranks."""
        columns = incomplete.indices + len(self.encoded.encoder.mean_)
        parts = np.isnan(incomplete.data).astype(np.float32), columns, incomplete.indptr
        return sparse.csr_array(parts, shape)

    @cached_property
    def expansion(self) -> Any:
        """The inputs that each slot stands for."""
        n_numbers, ends = self._n_numbers * self._skips_zeros, self.encoded.ends
        slots, inputs = [np.arange(n_numbers)], [np.arange(n_numbers)]
        blocks: list[Any] = [(np.arange(n), np.arange(n)) for n in self.encoded.category_counts]
        blocks += [each.nonzero() for each in self.encoded.bin_inputs]
        for (codes, places), first, start in zip(blocks, self._first_slots, ends, strict=False):
            slots.append(first + codes)
            inputs.append(start + places)
        entries = np.concatenate(slots), np.concatenate(inputs)
        shape = n_numbers + sum(self._n_slots), ends[-1]
        expansion = sparse.csr_array((np.ones(len(entries[0]), np.float32), entries), shape)
        if not self._skips_zeros:
            return expansion
        zeros = np.pad(self._zeros, (0, expansion.shape[1] - len(self._zeros)))
        return sparse.vstack([expansion, sparse.csr_array(zeros[None])], "csr", np.float32)

    @cached_property
    def _zeros(self) -> np.ndarray:
        """The inputs that a row of zeros gives, in float64, in which differences are exact."""
        zeros = self.encoded.encoder.ranks_.appended(np.zeros((1, self.encoded.numbers.shape[1])))
        return self.encoded.standardised(zeros)[0].astype(float)

    @cached_property
    def _n_slots(self) -> list[int]:
        """Of each coded column. Its first is for the code -1, and stands for no input."""
        counts = [n + 1 for n in self.encoded.category_counts]
        return counts + [len(each) for each in self.encoded.bin_inputs]

    @cached_property
    def _first_slots(self) -> np.ndarray:
        """Of each coded column, that of its code 0."""
        sizes = [self._n_numbers * self._skips_zeros, *self._n_slots]
        return np.cumsum(sizes, dtype=np.int32)[:-1] + 1

    def _slots(self, places: np.ndarray) -> Any:
        starts = places.shape[1] * np.arange(len(places) + 1, dtype=np.int32)
        parts = np.ones(places.size, np.float32), places.ravel(), starts
        return sparse.csr_array(parts, (len(places), self.expansion.shape[0]))


class FactoredPlainRows:
    """The same for numbers that are not encoded: each that is not zero has its column's slot."""

    def __init__(self, encoded: PlainRows) -> None:
        self.encoded, share = encoded, _nonzero_share(encoded.numbers)
        self.entries = encoded.shape[1] * (share if share < MOSTLY_ZEROS else 1)

    def __getitem__(self, rows: slice | np.ndarray) -> tuple[np.ndarray, Any]:
        slots = _canonical(take(self.encoded.numbers, rows).astype(np.float32))
        return np.empty((slots.shape[0], 0), np.float32), slots

    @cached_property
    def expansion(self) -> Any:
        return sparse.eye_array(self.encoded.shape[1], dtype=np.float32, format="csr")


def _nonzero_share(numbers: Table) -> float:
    """Told from the values, so that a sparse matrix trains exactly as its dense twin does."""
    sample = numbers[:: max(1, numbers.shape[0] // 100)]
    return (sample != 0).sum() / cells if (cells := math.prod(sample.shape)) else 1


def _canonical(numbers: Table) -> Any:
    """A CSR copy with each cell once, and in order."""
    matrix = sparse.csr_array(numbers, copy=True)
    matrix.sum_duplicates()
    return matrix
