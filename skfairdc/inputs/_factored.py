"""An encoded table as a product of sparse matrices, with which its many zeros cost nothing."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skfairdc.inputs._containers import as_dense
from skfairdc.inputs._encoded import EncodedRows, take

_MOSTLY_ZEROS = 0.1  # the share of other numbers, below which skipping the zeros pays


class FactoredRows:
    """Indexed by rows, gives ``numbers`` and ``slots``, a CSR matrix with an entry for each code.

    The inputs are ``slots @ expansion``, plus ``numbers`` in the first columns. Numbers that are
    mostly zeros get slots too. ``entries`` is about how many numbers and slots a row has.
    """

    def __init__(self, encoded: EncodedRows) -> None:
        self.encoded, self._n_numbers = encoded, encoded.ends[0]
        # Told from the values, so that a sparse matrix trains exactly as its dense twin does.
        sample = as_dense(encoded.numbers[:: max(1, encoded.shape[0] // 100)])
        share = np.count_nonzero(sample) / sample.size if sample.size else 1
        self._skips_zeros = share < _MOSTLY_ZEROS and not len(encoded.encoder.incomplete_)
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
        numbers = sparse.csr_array(take(encoded.numbers, rows), copy=True)
        numbers.sum_duplicates()
        if len((ranks := encoded.encoder.ranks_).places):
            ranked = numbers[:, ranks.places].astype(float)
            ranked.data = ranks(ranked.data[:, None], ranked.indices)[:, 0]
            numbers = sparse.hstack([numbers, ranked], "csr")
        changes = encoded.standardised(numbers.data, numbers.indices) - self._zeros[numbers.indices]
        slots += sparse.csr_array((changes, numbers.indices, numbers.indptr), slots.shape)
        return np.empty((len(places), 0), np.float32), slots

    @cached_property
    def expansion(self) -> Any:
        """The inputs that each slot stands for."""
        expansion = sparse.block_diag(self._blocks, "csr", np.float32)
        if not self._skips_zeros:
            return expansion
        zeros = np.pad(self._zeros, (0, expansion.shape[1] - self._n_numbers))
        return sparse.vstack([expansion, sparse.csr_array(zeros[None])], "csr", np.float32)

    @cached_property
    def _zeros(self) -> np.ndarray:
        """The inputs that a row of zeros gives, in float64, in which differences are exact."""
        zeros = self.encoded.encoder.ranks_.appended(np.zeros((1, self.encoded.numbers.shape[1])))
        return self.encoded.standardised(zeros)[0].astype(float)

    @cached_property
    def _blocks(self) -> list[Any]:
        """Of the expansion: for the numbers, then for each coded column, from its code -1 on."""
        blocks = [sparse.eye_array(self._n_numbers * self._skips_zeros, self._n_numbers)]
        blocks += [sparse.eye_array(n + 1, n, k=-1) for n in self.encoded.category_counts]
        return blocks + [sparse.coo_array(np.roll(each, 1, 0)) for each in self.encoded.bin_inputs]

    @cached_property
    def _first_slots(self) -> np.ndarray:
        return np.cumsum([block.shape[0] for block in self._blocks], dtype=np.int32)[:-1] + 1

    def _slots(self, places: np.ndarray) -> Any:
        starts = places.shape[1] * np.arange(len(places) + 1, dtype=np.int32)
        parts = np.ones(places.size, np.float32), places.ravel(), starts
        return sparse.csr_array(parts, (len(places), self.expansion.shape[0]))
