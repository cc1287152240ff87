"""The layers of any module that a mask can be laid on."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized

from skfairdc.nn.networks import StackedLinear, logits_of

CONVOLUTIONS = nn.Conv1d, nn.Conv2d, nn.Conv3d
MASKABLE = nn.Linear, StackedLinear, *CONVOLUTIONS


def maskable_layers(module: nn.Module) -> list[Any]:
    layers = {name: each for name, each in module.named_modules() if isinstance(each, MASKABLE)}
    if not layers:
        raise ValueError("module has no linear or convolutional layer to mask. Add one.")
    computed = [name for name, each in module.named_modules() if is_parametrized(each)]
    computed += [name for name, each in layers.items() if not isinstance(each.weight, nn.Parameter)]
    if computed:
        raise ValueError(
            f"The layer {computed[0]!r} of module computes its weight, as weight or spectral "
            "normalisation and pruning do, and cannot be masked. Make its weight a plain parameter."
        )
    return [layer for layer in layers.values() if layer.weight.numel()]


def output_layers(module: nn.Module, sample: Tensor) -> list[Any]:
    """The maskable layers that reach the outputs without passing through another."""
    layers, training = maskable_layers(module), module.training
    hooks = [layer.register_forward_pre_hook(lambda _, x: x[0].detach()) for layer in layers]
    try:
        with torch.enable_grad():
            total = logits_of(module.requires_grad_().eval(), sample).sum()
    finally:
        module.train(training)
        for hook in hooks:
            hook.remove()
    gradients = torch.autograd.grad(total, [layer.weight for layer in layers], allow_unused=True)
    return [
        layer for layer, gradient in zip(layers, gradients, strict=True) if gradient is not None
    ]


def n_members(layer: Any) -> int:
    return len(layer.weight) if isinstance(layer, StackedLinear) else 1


def fan_in(layer: Any) -> int:
    return layer.weight.shape[2 if isinstance(layer, StackedLinear) else 1 :].numel()
