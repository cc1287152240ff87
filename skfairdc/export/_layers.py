"""The encoders as torch modules, which the exporter can trace.

They take a table of doubles with a row for each column, so that picking columns copies whole rows.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.inputs import ImageEncoder, TableEncoder


class Span(NamedTuple):
    """The values of a column that are above ``low``, and at most ``high``."""

    column: int
    low: float
    high: float

    @classmethod
    def of_code(cls, column: int, code: int) -> Self:
        return cls(column, code - 1, code)

    @classmethod
    def bins(cls, column: int, edges: np.ndarray) -> list[Self]:
        return [cls(column, *ends) for ends in pairwise([-np.inf, *edges, np.inf])]


class Within(nn.Module):
    """For each span, whether each row lies in it: (spans, n). A missing value lies in none."""

    def __init__(self, spans: Sequence[Span]) -> None:
        super().__init__()
        self.columns = torch.tensor([span.column for span in spans])
        self.low = as_column([span.low for span in spans])
        self.high = as_column([span.high for span in spans])

    def forward(self, table: Tensor) -> Tensor:
        values = table.index_select(0, self.columns)
        return (values > self.low) & (values <= self.high)


class TableInputs(nn.Module):
    """What ``EncodedRows`` gives, from a table of the numbers and then the categories' codes."""

    def __init__(self, encoder: TableEncoder, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype, self.n_numbers = dtype, len(encoder.schema_.numeric)
        self.mean, self.scale = as_column(encoder.mean_), as_column(encoder.scale_)
        self.farthest = float(encoder.farthest_)
        self.incomplete = torch.tensor(encoder.incomplete_)

        places, knots, scores = encoder.ranks_
        widths = np.diff(knots, axis=0)
        self.ranked, self.lowest_scores = torch.tensor(places), as_column(scores[0])
        self.starts, self.ends = as_column(knots[:-1]), as_column(knots[1:])
        self.slopes = as_column(np.diff(scores, axis=0) / np.where(widths > 0, widths, 1))

        spans = [
            Span.of_code(column, code)
            for column, categories in enumerate(encoder.schema_.categories.values(), self.n_numbers)
            for code in range(len(categories.names))
        ]
        for column, edges in encoder.edges_.items():
            spans += Span.bins(column, edges) + [Span(column, edge, np.inf) for edge in edges]
        self.coded = Within(spans) if spans else None

    def forward(self, table: Tensor) -> Tensor:
        parts = self._leading(table[: self.n_numbers]) if self.n_numbers else []
        parts += [] if self.coded is None else [self.coded(table)]
        return torch.cat([part.to(self.dtype) for part in parts]).T

    def _leading(self, numbers: Tensor) -> list[Tensor]:
        if len(self.ranked):
            values = numbers.index_select(0, self.ranked)
            covered = values.maximum(self.starts).minimum(self.ends) - self.starts
            numbers = torch.cat([numbers, self.lowest_scores + (self.slopes * covered).sum(0)])
        missing = numbers.isnan()
        standard = ((numbers - self.mean) / self.scale).clip(-self.farthest, self.farthest)
        marks = [missing.index_select(0, self.incomplete)] if len(self.incomplete) else []
        return [standard.float().masked_fill(missing, 0), *marks]


class PlainInputs(nn.Module):
    """What ``PlainRows`` gives."""

    def __init__(self, n_columns: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.n_columns, self.dtype = n_columns, dtype

    def forward(self, table: Tensor) -> Tensor:
        return table[: self.n_columns].T.float().to(self.dtype)


class ImageInputs(nn.Module):
    """What ``ImageRows`` gives, from pixels of shape (n, channels, height, width)."""

    def __init__(self, encoder: ImageEncoder) -> None:
        super().__init__()
        shape = -1, *[1] * (len(encoder.shape_) - 1)
        self.mean = torch.tensor(encoder.mean_).float().reshape(shape)
        self.scale = torch.tensor(encoder.scale_).float().reshape(shape)

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) / self.scale


def as_column(values: object) -> Tensor:
    """Doubles, with a last axis along which they apply to every row."""
    return torch.tensor(np.asarray(values, float)[..., None])
