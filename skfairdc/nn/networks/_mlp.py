"""The built-in network."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn


def initial_weight(shape: tuple[int, ...], generator: torch.Generator | None) -> Tensor:
    bound = shape[-1] ** -0.5
    return torch.empty(shape).uniform_(-bound, bound, generator=generator)


class Linear(nn.Linear):
    """A linear layer that is drawn from a given generator and computes in its input's dtype."""

    def __init__(self, n_inputs: int, n_outputs: int, generator: torch.Generator | None) -> None:
        # On the meta device, torch's own initialisation leaves the global generator alone.
        super().__init__(n_inputs, n_outputs, device="meta")
        weight = initial_weight((n_outputs, n_inputs), generator)
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(torch.zeros(n_outputs))

    def forward(self, input: Any) -> Tensor:
        weight, bias = self.weight.to(input.dtype), self.bias.to(input.dtype)
        if isinstance(input, Tensor):
            return nn.functional.linear(input, weight, bias)
        return input.linear(weight, bias)


class MLP(nn.Sequential):
    """Linear layers with ReLUs between them. It takes float32 or float64.

    Parameters
    ----------
    sizes : sequence of int
        The widths of the input, of each hidden layer and of the output.
    generator : torch.Generator, default=None
        The source of the initial weights.
    """

    def __init__(self, sizes: Sequence[int], generator: torch.Generator | None = None) -> None:
        layers: list[nn.Module] = []
        for n_inputs, n_outputs in pairwise(sizes):
            layers += [Linear(n_inputs, n_outputs, generator), nn.ReLU(inplace=True)]
        super().__init__(*layers[:-1])
        self.design = {"sizes": list(sizes)}
        self.takes_lookups = True
