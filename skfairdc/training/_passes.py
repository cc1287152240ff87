"""The built-in ensemble's forward and backward pass, without autograd.

The network is so small that recording and replaying its operations takes longer than they do.
"""

from typing import Any

import torch
from torch import Tensor, nn

from skfairdc.nn.networks import Ensemble


class Passes:
    """It keeps all the weights in one tensor, ``flat``, and the module's are views of that.

    The first layer's lie input by input, as lookups read them. The last layer and the group head
    are one product.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        members: Any = ensemble.members
        first, *middle, last = list(members)[::2]
        self.ensemble, head = ensemble, ensemble.head
        parts = [first.weight.flatten(0, 1).T, first.bias.flatten()]
        parts += [each for layer in middle for each in (layer.weight, layer.bias)]
        parts += [torch.cat([last.weight, head.weight], 1), torch.cat([last.bias, head.bias], 1)]
        self.flat = nn.Parameter(torch.cat([each.flatten() for each in parts]).detach())
        self.flat.grad = torch.zeros_like(self.flat)

        def split(flat: Tensor) -> list[Tensor]:
            pieces = zip(flat.split([each.numel() for each in parts]), parts, strict=True)
            return [piece.view(each.shape) for piece, each in pieces]

        def in_module_order(pieces: list[Tensor]) -> list[Tensor]:
            firsts = pieces[0].T.view(first.weight.shape), pieces[1].view(first.bias.shape)
            tops = (each.tensor_split([last.weight.shape[1]], 1) for each in pieces[-2:])
            lasts, heads = zip(*tops, strict=True)
            return [*firsts, *pieces[2:-2], *lasts, *heads]

        self.values, self.slopes = split(self.flat.detach()), split(self.flat.grad)
        views = (in_module_order(each) for each in (self.values, self.slopes))
        for parameter, value, slope in zip(ensemble.parameters(), *views, strict=True):
            parameter.data, parameter.grad = value, slope

    def forward(self, inputs: Any) -> Tensor:
        """The outputs and then the group head's logits: (members, outputs + cells, n)."""
        weight, bias, *later = self.values
        hidden = inputs.mm(weight) if isinstance(inputs, Tensor) else inputs.times(weight)
        self.inputs, self.hidden = inputs, hidden.add_(bias).relu_()
        self.features = [hidden.T.view(self.ensemble.n_members, -1, len(hidden))]
        for weight, bias in zip(later[:-2:2], later[1:-2:2], strict=True):
            self.features.append(torch.baddbmm(bias, weight, self.features[-1]).relu_())
        return torch.baddbmm(later[-1], later[-2], self.features[-1])

    def backward(self, slope: Tensor) -> None:
        """Set the gradients, from the ``slope`` by what ``forward`` last gave."""
        for place in range(len(self.values) - 2, 0, -2):
            features, weight = self.features.pop(), self.values[place]
            torch.bmm(slope, features.mT, out=self.slopes[place])
            torch.sum(slope, 2, keepdim=True, out=self.slopes[place + 1])
            below = torch.bmm(weight.mT, slope) if self.features else torch.bmm(slope.mT, weight).mT
            # A ReLU's slope is the sign of its output, which is needed no more.
            slope = features.sign_().mul_(below)
        by_row = self.hidden  # which now holds the last slope
        torch.sum(by_row, 0, out=self.slopes[1])
        if isinstance(self.inputs, Tensor):
            torch.mm(self.inputs.T, by_row, out=self.slopes[0])
        else:
            self.slopes[0].copy_(self.inputs.transposed_times(by_row))

    def release(self) -> None:
        """Give the module weights of its own again."""
        for parameter in self.ensemble.parameters():
            parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
