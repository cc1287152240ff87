"""A batch of mostly zero inputs, which the built-in network's first layer takes as lookups."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.inputs import EncodedRows, FactoredPlainRows, FactoredRows, PlainRows
from skfairdc.running._sparse import SparseRows

# Where lookups measured faster than a dense product: their fixed cost, and that of each entry.
_FEWEST_CELLS, _CELLS_PER_ENTRY = 30_000, 4
_FACTORED = {EncodedRows: FactoredRows, PlainRows: FactoredPlainRows}


def as_lookups(inputs: Any, module: nn.Module, rows_at_once: int) -> Any:
    """``inputs`` in a form that gives ``Lookups`` when indexed, if that is faster; or as it is."""
    if not (type(inputs) in _FACTORED and getattr(module, "takes_lookups", False)):
        return inputs
    n_rows, width = min(rows_at_once, inputs.shape[0]), inputs.shape[1]
    if n_rows * width < _FEWEST_CELLS:
        return inputs
    factored = _FACTORED[type(inputs)](inputs)
    return _LookupRows(factored) if width >= _CELLS_PER_ENTRY * factored.entries else inputs


class _LookupRows:
    def __init__(self, factored: FactoredRows | FactoredPlainRows) -> None:
        self.factored, self.expansion = factored, SparseRows.of(factored.expansion)
        # The width that sizes a chunk is what a row holds, not what it stands for.
        self.shape = factored.encoded.shape[0], 1 + round(factored.entries)
        self.table_rows = factored.expansion.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> Lookups:
        numbers, slots = self.factored[rows]
        padded = nn.functional.pad(torch.from_numpy(numbers), (0, 1), value=1)
        return Lookups(padded, SparseRows.of(slots), self)


@dataclass(frozen=True)
class Lookups:
    """Stands for a tensor of shape (n, width) on the CPU, to a linear layer.

    The last of its ``numbers`` is 1, so that the bias needs no pass of its own.
    """

    numbers: Tensor
    slots: SparseRows
    source: _LookupRows
    dtype: torch.dtype = torch.float32

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice) -> Lookups:
        return Lookups(self.numbers[rows], self.slots.between(rows.start, rows.stop), self.source)

    def to(self, dtype: torch.dtype) -> Self:
        return replace(self, dtype=dtype)

    def linear(self, weight: Tensor, bias: Tensor) -> Tensor:
        """``self @ weight.T + bias``, which autograd does not follow."""
        by_input = weight.detach().T.contiguous()
        of_numbers = torch.cat([by_input[: self.numbers.shape[1] - 1], bias.detach()[None]])
        outputs = self.slots.times(self.source.expansion.times(by_input))
        return outputs.addmm_(self.numbers.to(weight.dtype), of_numbers)

    def gradients(self, by_outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Of the transposed weight and of the bias, from that of what ``linear`` gave."""
        by_slot = self.slots.transposed.times(by_outputs.contiguous())
        by_input = self.source.expansion.transposed.times(by_slot)
        by_number = self.numbers.T.mm(by_outputs)
        by_input[: len(by_number) - 1].add_(by_number[:-1])
        return by_input, by_number[-1]
