"""A sparse matrix that multiplies through an embedding bag."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class SparseRows:
    """A CSR matrix. SciPy's spends longer on checks than an embedding bag takes to multiply."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    width: int

    @classmethod
    def of(cls, matrix: Any) -> Self:
        return cls(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])

    def between(self, start: int, stop: int) -> SparseRows:
        starts = self.starts[start : stop + 1]
        kept = slice(starts[0], starts[-1])
        return SparseRows(self.values[kept], self.columns[kept], starts - starts[0], self.width)

    @cached_property
    def transposed(self) -> SparseRows:
        # numpy sorts short integers in linear time.
        order = self.columns.astype(np.min_scalar_type(self.width)).argsort(kind="stable")
        counts = self.starts[1:] - self.starts[:-1]
        rows = np.arange(len(counts)).repeat(counts)
        starts = np.bincount(self.columns + 1, minlength=self.width + 1).cumsum()
        return SparseRows(self.values.take(order), rows.take(order), starts, len(counts))

    @cached_property
    def _tensors(self) -> list[Tensor]:
        return [torch.from_numpy(each) for each in (self.values, self.columns, self.starts)]

    def times(self, dense: Tensor) -> Tensor:
        values, columns, starts = self._tensors
        return nn.functional.embedding_bag(
            columns,
            dense,
            starts,
            mode="sum",
            per_sample_weights=values.to(dense.dtype),
            include_last_offset=True,
        )
