"""The random weights that a ticket is drawn from."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from skfairdc.nn.masks._layers import MASKABLE, fan_in, maskable_layers, n_members

_FEWEST_INPUTS = 4  # that a variance is shared among: weights any larger are too coarse
_BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm

# Each fills a weight with a variance of 1.
INITS: dict[str, Callable[[Tensor, torch.Generator | None], Tensor]] = {
    "signed_constant": lambda weight, rng: weight.bernoulli_(0.5, generator=rng).mul_(2).sub_(1),
    "kaiming_normal": lambda weight, rng: weight.normal_(generator=rng),
    "kaiming_uniform": lambda weight, rng: weight.uniform_(-(3**0.5), 3**0.5, generator=rng),
    "xavier_normal": lambda weight, rng: weight.normal_(generator=rng),
}


@torch.no_grad()
def draw_weights(
    module: nn.Module,
    init: str = "signed_constant",
    remaining_ratio: float = 1.0,
    generator: torch.Generator | None = None,
) -> None:
    """Draw the linear and convolutional weights of ``module`` anew, and zero their biases.

    The variance is 2 / fan_in, or 2 / (fan_in + fan_out) for ``"xavier_normal"``. Unless the module
    has BatchNorm, the fans count only the ``remaining_ratio`` that a mask keeps, down to 4.
    """
    normalised = any(isinstance(layer, _BATCH_NORMS) for layer in module.modules())
    for layer in maskable_layers(module):
        fan = fan_in(layer)
        if init == "xavier_normal":
            kernel = math.prod(getattr(layer, "kernel_size", ()))
            fan += layer.weight.numel() // fan // n_members(layer) * kernel
        kept = fan if normalised else max(fan * remaining_ratio, min(fan, _FEWEST_INPUTS))
        INITS[init](layer.weight, generator).mul_(math.sqrt(2 / kept))
        if layer.bias is not None:
            layer.bias.zero_()


def looks_untrained(module: nn.Module) -> bool:
    """Whether every maskable weight is within ±1/√fan_in, where torch draws it."""
    layers = [layer for layer in module.modules() if isinstance(layer, MASKABLE)]
    return all(
        nn.parameter.is_lazy(layer.weight) or layer.weight.abs().max() <= fan_in(layer) ** -0.5
        for layer in layers
    )
