"""A pruned network with the same outputs, less the units that cannot affect them."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from skfairdc.nn._ensemble import Ensemble
from skfairdc.nn._layers import CONVOLUTIONS
from skfairdc.nn._members import StackedMLP
from skfairdc.nn._mlp import MLP

# Gathering and scattering channels pays only where it saves most of a layer's work.
_WORTH_NARROWING = 0.5


@torch.no_grad()
def shrink(module: nn.Module) -> nn.Module:
    """A copy of ``module`` for prediction, with physically smaller layers where that is faster.

    The built-in network loses each unit that nothing reads or feeds. In any other module, a
    convolution skips the filters that are all zero.
    """
    module = copy.deepcopy(module)
    chain: Any = module.members if isinstance(module, Ensemble) else module
    if isinstance(chain, MLP | StackedMLP):
        _narrow_chain(list(chain)[::2], module if isinstance(module, Ensemble) else None)
    for parent in list(module.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) in CONVOLUTIONS and _is_mostly_empty(layer):
                setattr(parent, name, _LiveFilters(layer))
    return module


def _narrow_chain(layers: list[Any], ensemble: Any) -> None:
    """Weights are (out, in), or (members, out, in), where all members get the widest's width."""
    for place in reversed(range(len(layers) - 1)):
        layer, readers = layers[place], [layers[place + 1]]
        if ensemble is not None and (ensemble.members.feature_place - 1) // 2 == place:
            readers.append(ensemble.head)
        bias = layer.bias.reshape(layer.weight.shape[:-1])
        read = torch.cat([reader.weight for reader in readers], -2).any(-2)
        live = read & (layer.weight.any(-1) | (bias != 0))
        kept = live.argsort(descending=True, stable=True)[..., : max(int(live.sum(-1).max()), 1)]
        layer.weight.data = layer.weight.take_along_dim(kept[..., None], -2)
        layer.bias.data = bias.gather(-1, kept).view(*kept.shape, *layer.bias.shape[kept.ndim :])
        for reader in readers:
            reader.weight.data = reader.weight.take_along_dim(kept[..., None, :], -1)


def _is_mostly_empty(layer: Any) -> bool:
    return (
        layer.groups == 1 and 0 < layer.weight.flatten(1).any(1).float().mean() <= _WORTH_NARROWING
    )


class _LiveFilters(nn.Module):
    """A convolution that computes only its filters that are not all zero."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.live = layer.weight.flatten(1).any(1).nonzero()[:, 0]
        rest = torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias.detach()
        self.rest = rest.view(-1, *[1] * len(layer.kernel_size))
        layer.weight.data, layer.bias = layer.weight[self.live], None
        self.layer = layer

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.layer(inputs)
        outputs = self.rest.expand(len(values), -1, *values.shape[2:]).clone()
        return outputs.index_add_(1, self.live, values)
