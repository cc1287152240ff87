"""The mean of several members, corrected along the groups that they infer."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from skfairdc.nn.networks._members import StackedLinear

# Where a regressor's correction may bend, in standard deviations of the target.
_KNOTS = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)
_UNLIKELY = 0.01  # below this probability, the logarithm levels off


class Views(NamedTuple):
    """What each member makes of n rows."""

    outputs: Tensor  # (members, outputs, n)
    features: Tensor  # (members, d, n)
    groups: Tensor  # (members, strata, groups, n): log P(group | row, stratum)


class Ensemble(nn.Module):
    """``(mean(outputs) − Σ multipliers · directions) / temperature``, as (n, outputs).

    The directions come from a linear head on each member's features, which estimates the
    probability of each group. The multipliers start at 0 and are not trained by gradient.

    Parameters
    ----------
    members : Module
        Gives outputs and features, as ``StackedMLP`` and ``Copies`` do.
    widths : three ints
        How many members there are, and how many outputs and features each gives.
    n_strata : int
        1 for P(group | row), or the number of classes for P(group | row, label).
    n_groups : int
        0 for a model that infers no group, and so has no correction.
    """

    multipliers: Tensor
    temperature: Tensor

    def __init__(
        self,
        members: nn.Module,
        widths: Sequence[int],
        n_strata: int,
        n_groups: int,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.members, self.takes_lookups = members, getattr(members, "takes_lookups", False)
        self.n_strata, self.n_groups = n_strata, n_groups
        self.design = {"widths": list(widths), "n_strata": n_strata, "n_groups": n_groups}
        self.n_members, n_outputs, n_features = widths
        self.head = StackedLinear(self.n_members, n_features, n_strata * n_groups, generator)
        width = n_directions(n_outputs, n_groups)
        self.register_buffer("multipliers", torch.zeros(n_outputs, width, dtype=torch.float64))
        self.register_buffer("temperature", torch.ones((), dtype=torch.float64))

    def correct(self, multipliers: ArrayLike, temperature: float) -> None:
        self.multipliers.copy_(torch.as_tensor(multipliers))
        self.temperature.fill_(temperature)

    def views(self, inputs: Tensor) -> Views:
        outputs, features = self.members(inputs)
        logits = self.head(features)
        shape = self.n_members, self.n_strata, self.n_groups, len(inputs)
        return Views(outputs, features, logits.view(shape).log_softmax(2))

    def forward(self, inputs: Tensor) -> Tensor:
        views = self.views(inputs)
        outputs, groups = views.outputs.mean(0), views.groups.exp().mean(0)
        return corrected(outputs, groups, self.multipliers).T / self.temperature


def corrected(outputs: Tensor, groups: Tensor, multipliers: Tensor) -> Tensor:
    shifts = multipliers.to(outputs.dtype)[..., None] * directions(outputs, groups)
    return outputs - shifts.sum(1)


def n_directions(n_outputs: int, n_groups: int) -> int:
    return n_groups * (len(_KNOTS) if n_outputs == 1 else 3)


def directions(outputs: Tensor, groups: Tensor) -> Tensor:
    """What the multipliers multiply, of shape (outputs, width, n).

    For classes these are the groups' probabilities, their logarithms, and their products with the
    class's probability: the best rule is linear in probabilities, and so bends in logits.
    Distributions of a quantity must be matched at every level, so there each group's probability
    is shared between the two knots around the output.
    """
    if len(outputs) > 1:
        parts = groups, (groups / _UNLIKELY + 1).log(), groups * outputs.softmax(0)[:, None]
        return torch.cat(torch.broadcast_tensors(*parts), dim=1)
    knots = outputs.new_tensor(_KNOTS)[:, None]
    past = ((outputs - knots[:-1]) / knots.diff(dim=0)).clamp(0, 1)
    shares = -past.diff(dim=0, prepend=torch.ones_like(outputs), append=torch.zeros_like(outputs))
    return (groups[:, :, None] * shares).flatten(1, 2)
