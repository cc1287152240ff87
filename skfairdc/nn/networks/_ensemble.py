"""The mean of several members, each of which also infers the groups."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from skfairdc.nn.networks._members import StackedLinear


class Views(NamedTuple):
    """What each member makes of n rows."""

    outputs: Tensor  # (members, outputs, n)
    features: Tensor  # (members, d, n)
    cells: list[Tensor]  # each (members, labels, cells, n): log P(cell | row, label)


class Ensemble(nn.Module):
    """The members' mean output, or what its ``correction`` makes of them, as (n, outputs).

    Parameters
    ----------
    members : Module
        Gives outputs and features, as ``StackedMLP`` and ``Copies`` do.
    widths : three ints
        How many members there are, and how many outputs and features each gives.
    shapes : list of (labels, cells)
        Of each set of groups that a linear head infers from the features. With one label, it is
        inferred from the row alone.
    """

    def __init__(
        self,
        members: nn.Module,
        widths: Sequence[int],
        shapes: Sequence[Sequence[int]],
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.members, self.takes_lookups = members, getattr(members, "takes_lookups", False)
        self.shapes = [list(shape) for shape in shapes]
        self.design = {"widths": list(widths), "shapes": self.shapes}
        self.n_members, self.sizes = widths[0], [labels * cells for labels, cells in shapes]
        self.head = StackedLinear(self.n_members, widths[2], sum(self.sizes), generator)
        self.correction: Callable[[Tensor, list[Tensor], Any], Tensor] | None = None

    def views(self, inputs: Tensor) -> Views:
        outputs, features = self.members(inputs)
        parts = self.head(features).split(self.sizes, 1) if self.sizes else ()
        pairs = zip(parts, self.shapes, strict=True)
        return Views(outputs, features, [part.unflatten(1, s).log_softmax(2) for part, s in pairs])

    def towards(self, other: Ensemble, share: float) -> Ensemble:
        """A copy whose weights lie this ``share`` of the way to those of ``other``."""
        moved = copy.deepcopy(self)
        ends = self.state_dict().values(), other.state_dict().values()
        for own, start, end in zip(moved.state_dict().values(), *ends, strict=True):
            if isinstance(own, Tensor) and own.is_floating_point():
                own.copy_(start.lerp(end, share))
        return moved

    def forward(self, inputs: Tensor, known: Sequence[Tensor] = ()) -> Tensor:
        """``known`` has one-hot cells (1, 1, cells, n), for a correction that reads the groups."""
        outputs, _, cells = self.views(inputs)
        if self.correction is None:
            return outputs.mean(0).T
        return self.correction(outputs, [*(each.exp() for each in cells), *known], torch).T
