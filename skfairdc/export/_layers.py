"""The encoders as torch modules, which the exporter can trace.

They take a table of doubles with a row for each column, so that picking columns copies whole rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.inputs import EncodedRows, ImageEncoder, TableEncoder

_MOST_ONE_HOT = 30  # categories, beyond which looking a weight up measured faster than a product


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


class NumberInputs(nn.Module):
    """What ``EncodedRows.leading`` gives: numbers, ranks and marks of missing ones."""

    def __init__(self, encoder: TableEncoder) -> None:
        super().__init__()
        self.mean, self.scale = as_column(encoder.mean_), as_column(encoder.scale_)
        self.farthest, self.incomplete = float(encoder.farthest_), torch.tensor(encoder.incomplete_)
        places, knots, scores = encoder.ranks_
        widths = np.diff(knots, axis=0)
        self.ranked, self.lowest_scores = torch.tensor(places), as_column(scores[0])
        self.starts, self.ends = as_column(knots[:-1]), as_column(knots[1:])
        self.slopes = as_column(np.diff(scores, axis=0) / np.where(widths > 0, widths, 1))

    def forward(self, numbers: Tensor) -> list[Tensor]:
        missing = numbers.isnan()
        marks = [missing.index_select(0, self.incomplete)] if len(self.incomplete) else []
        if len(self.ranked):
            values = numbers.index_select(0, self.ranked)
            covered = values.maximum(self.starts).minimum(self.ends) - self.starts
            numbers = torch.cat([numbers, self.lowest_scores + (self.slopes * covered).sum(0)])
            missing = torch.cat([missing, missing.index_select(0, self.ranked)])
        standard = ((numbers - self.mean) / self.scale).clip(-self.farthest, self.farthest)
        return [standard.float().masked_fill(missing, 0), *marks]


class TableInputs(nn.Module):
    """What ``EncodedRows`` gives, from a table of the numbers and then the categories' codes.

    For a network that ``takes_lookups``, it gives a stand-in that its first layer takes faster.
    """

    def __init__(self, encoder: TableEncoder, dtype: torch.dtype, takes_lookups: bool) -> None:
        super().__init__()
        self.dtype, self.takes_lookups = dtype, takes_lookups
        self.numbers, self.n_numbers = NumberInputs(encoder), len(encoder.schema_.numeric)
        layout = EncodedRows(encoder, None, np.empty(0))
        self.widths = np.diff(layout.ends, prepend=0).tolist()
        self.bin_inputs = [torch.tensor(each[:-1].T, dtype=dtype) for each in layout.bin_inputs]
        self.looked_up = [takes_lookups and n > _MOST_ONE_HOT for n in layout.category_counts]
        spans = [
            Span.of_code(self.n_numbers + place, code)
            for place, count in enumerate(layout.category_counts)
            for code in range(0 if self.looked_up[place] else count)
        ]
        self.n_one_hot = len(spans)
        spans += [span for each in encoder.edges_.items() for span in Span.bins(*each)]
        self.within = Within(spans) if spans else None

    def forward(self, table: Tensor) -> Tensor | _GraphLookups:
        parts = self.numbers(table[: self.n_numbers]) if self.n_numbers else []
        parts += [] if self.within is None else [self.within(table)]
        parts = [part.to(self.dtype) for part in parts]
        if self.takes_lookups:
            return _GraphLookups(self, parts, table[self.n_numbers :], self.dtype)
        if self.bin_inputs:
            sizes = [each.shape[1] for each in self.bin_inputs]
            one_hot, *bins = parts.pop().split([self.n_one_hot, *sizes])
            parts += [one_hot, *map(torch.matmul, self.bin_inputs, bins, strict=True)]
        return torch.cat(parts).T


@dataclass(frozen=True)
class _GraphLookups:
    """Stands for the inputs (n, width) to a linear layer. What it does to weights is done once."""

    source: TableInputs
    dense: list[Tensor]  # the leading inputs, the few categories one-hot, and the bins one-hot
    codes: Tensor
    dtype: torch.dtype

    def linear(self, weight: Tensor, bias: Tensor) -> Tensor:
        """``self @ weight.T + bias``."""
        leading, *coded = weight.split(self.source.widths, 1)
        looked_up, bin_inputs = self.source.looked_up, self.source.bin_inputs
        weights = [leading, *(coded[place] for place, each in enumerate(looked_up) if not each)]
        weights += map(torch.matmul, coded[len(looked_up) :], bin_inputs, strict=True)
        outputs = bias
        if self.dense:
            outputs = torch.addmm(bias, torch.cat(self.dense).T, torch.cat(weights, 1).T)
        for place in np.flatnonzero(looked_up).tolist():
            rows = nn.functional.pad(coded[place].T, (0, 0, 1, 0))  # zeros for a negative code
            outputs = outputs + rows.index_select(0, (self.codes[place].long() + 1).clip(0))
        return outputs


class PlainInputs(nn.Module):
    """What ``PlainRows`` gives."""

    def __init__(self, n_columns: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.n_columns, self.dtype = n_columns, dtype

    def forward(self, table: Tensor) -> Tensor:
        numbers = table[: self.n_columns].T
        return (numbers.float() if self.dtype.is_floating_point else numbers).to(self.dtype)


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
