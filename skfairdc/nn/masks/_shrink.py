"""A pruned network with the same outputs, less the units that cannot affect them."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from skfairdc.nn.masks._layers import CONVOLUTIONS, maskable_layers
from skfairdc.nn.networks import MLP, Ensemble, Linear, StackedLinear, StackedMLP

# Where each measured faster than the dense layer.
_MOST_FILTERS = 0.5
_FEWEST_ROWS = 64


@torch.no_grad()
def shrink(module: nn.Module) -> nn.Module:
    """A copy of ``module`` for prediction, with smaller or sparse layers where that is faster.

    The built-in network loses each unit that nothing reads or feeds. In any module, a convolution
    skips its empty filters, and a sparse linear layer multiplies only its kept weights.
    """
    module = copy.deepcopy(module)
    chain: Any = module.members if isinstance(module, Ensemble) else module
    if isinstance(chain, MLP | StackedMLP):
        _narrow_chain(list(chain)[::2], module if isinstance(module, Ensemble) else None)
    faster: dict[nn.Module, nn.Module] = {}
    for layer in maskable_layers(module):
        kind, kept = type(layer), layer.weight != 0
        filters = kept.flatten(1).any(1).float().mean()
        if kind in CONVOLUTIONS and layer.groups == 1 and 0 < filters <= _MOST_FILTERS:
            faster[layer] = _LiveFilters(layer)
        elif kind in (nn.Linear, Linear, StackedLinear) and _sparse_cost(kept) < 1:
            faster[layer] = _SparseProduct(layer)
    for name, layer in list(module.named_modules(remove_duplicate=False)):
        if name and layer in faster:
            module.set_submodule(name, faster[layer])
    return faster.get(module, module)


def _sparse_cost(kept: Tensor) -> float:
    """As measured, against the dense product: the kept weights, and turning the inputs over."""
    return 6 * kept.float().mean().item() + 100 / kept.shape[-2]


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


class _StandIn(nn.Module):
    """It has the attributes of the layer that it replaces, whose parent may read its sizes."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer
        self.train(layer.training)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("__") or name == "layer":
                raise
            return getattr(self.layer, name)

    def keep(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor, persistent=False)


class _LiveFilters(_StandIn):
    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        live = layer.weight.flatten(1).any(1).nonzero()[:, 0]
        zeros = layer.weight.new_zeros(len(layer.weight))
        bias = zeros if layer.bias is None else layer.bias.detach()
        self.keep(live=live, offsets=bias.view(-1, *[1] * len(layer.kernel_size)))
        self.narrow = copy.deepcopy(layer)
        self.narrow.weight.data, self.narrow.bias = layer.weight[live], None

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.narrow(inputs)
        outputs = self.offsets.expand(len(values), -1, *values.shape[2:]).clone()
        return outputs.index_add_(1, self.live, values)


class _SparseProduct(_StandIn):
    """Each unit sums the inputs that it keeps, which is what an embedding bag does."""

    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        weight, (width, n_inputs) = layer.weight.flatten(0, -2), layer.weight.shape[-2:]
        units, columns = weight.nonzero(as_tuple=True)
        self.keep(
            columns=columns,
            stacked_columns=columns + units // width * n_inputs,
            values=weight[units, columns],
            starts=torch.searchsorted(units.contiguous(), torch.arange(len(weight)).to(units)),
        )

    def forward(self, inputs: Tensor) -> Tensor:
        stacked = isinstance(self.layer, StackedLinear)
        usable = isinstance(inputs, Tensor) and (inputs.ndim == 2 or stacked)
        if not usable or inputs.shape[-stacked] < _FEWEST_ROWS:
            return self.layer(inputs)
        sums = nn.functional.embedding_bag(
            self.columns if inputs.ndim == 2 else self.stacked_columns,
            (inputs.flatten(0, -2) if stacked else inputs.T).contiguous(),
            self.starts,
            mode="sum",
            per_sample_weights=self.values.to(inputs.dtype),
        )
        if self.layer.bias is not None:
            sums += self.layer.bias.view(-1, 1)
        if stacked:
            return sums.unflatten(0, self.layer.weight.shape[:2])
        # A user's module may take a view of it; the next built-in layer wants it as it lies.
        return sums.T if type(self.layer) is Linear else sums.T.contiguous()
