"""Masks over frozen weights, searched by gradient descent on a score for each weight."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from skfairdc.nn.masks._layers import (
    CONVOLUTIONS,
    fan_in,
    maskable_layers,
    n_members,
    output_layers,
)
from skfairdc.nn.networks import initial_weight

PATTERNS = ("element", "row", "kernel", "filter")
# With only a weight or two for each output, a search cannot get past the commonest class.
_SPARSEST_HEAD = 1 / 32
# While searching, pruned weights count this much. At exactly 0, a ReLU with no kept input would
# pass no gradient, and could never win one.
_LEAK = 1e-5


def add_masks(
    module: nn.Module,
    sample: Tensor,
    remaining_ratio: float,
    pattern: str = "element",
    generator: torch.Generator | None = None,
) -> None:
    """Freeze ``module`` in place, and mask its linear and convolutional layers.

    The masks' scores are then the only parameters that require gradients, so any optimiser over
    ``module.parameters()`` searches for a ticket. :func:`remove_masks` ends the search.

    Parameters
    ----------
    module : Module
    sample : Tensor
        A few inputs, which show the layers that give the outputs.
    remaining_ratio : float
        Each layer keeps this share of its scores, rounded, and at least one. An output layer
        keeps at least 1/32 of them, and one for each output; it is exempt from filter masks.
    pattern : {"element", "row", "kernel", "filter"}, default="element"
        What shares a score. On a linear layer the first three coincide.
    generator : torch.Generator, default=None
        The source of the initial scores.

    Examples
    --------
    >>> module = nn.Sequential(nn.Linear(10, 20), nn.ReLU(), nn.Linear(20, 2))
    >>> add_masks(module, torch.ones(2, 10), remaining_ratio=0.1)
    >>> {name: int(mask.sum()) for name, mask in remove_masks(module).items()}
    {'0.weight': 20, '2.weight': 4}
    """
    if pattern not in PATTERNS:
        raise ValueError(f"pattern must be one of {PATTERNS}; got {pattern!r}.")
    layers, heads = maskable_layers(module), output_layers(module, sample)
    module.requires_grad_(False)
    for layer in layers:
        # A copy, since layers that share a weight each need their own mask.
        layer.weight = nn.Parameter(layer.weight.clone(), requires_grad=False)
        mask = Mask(layer, remaining_ratio, pattern, layer in heads, generator)
        parametrize.register_parametrization(layer, "weight", mask)


def fix_masks(module: nn.Module, masks: dict[str, Tensor]) -> None:
    """Freeze all of ``module`` but the weights that ``masks`` keep, until :func:`remove_masks`."""
    module.requires_grad_(False)
    for name, mask in masks.items():
        module.get_parameter(name).requires_grad_()
        layer = module.get_submodule(name.rpartition(".")[0])
        parametrize.register_parametrization(layer, "weight", _Fixed(mask))


def remove_masks(module: nn.Module) -> dict[str, Tensor]:
    """Leave a plain module with zeros for the pruned weights; return each weight's mask by name."""
    masks = {}
    for name, layer, mask in list(_masked(module)):
        masks[name] = mask.eval().kept(layer.weight).contiguous()
        parametrize.remove_parametrizations(layer, "weight")
    module.requires_grad_()
    return masks


def is_masked(module: nn.Module) -> bool:
    return any(isinstance(each, Mask | _Fixed) for each in module.modules())


def plain_copy(module: nn.Module) -> nn.Module:
    """A copy with zeros for the pruned weights, which leaves the search in ``module`` as it is."""
    module = copy.deepcopy(module)
    for _, layer, mask in list(_masked(module)):
        weight = layer.parametrizations.weight.original
        # Not remove_parametrizations, which changes a class that the copy shares with the original.
        layer.__class__ = parametrize.type_before_parametrizations(layer)
        del layer.parametrizations
        layer.weight = nn.Parameter(mask.eval()(weight).detach())
    return module


def _masked(module: nn.Module) -> Iterator[tuple[str, Any, Any]]:
    layer: Any
    for name, layer in module.named_modules():
        if parametrize.is_parametrized(layer, "weight"):
            yield f"{name}.weight".lstrip("."), layer, layer.parametrizations.weight[0]


class Mask(nn.Module):
    """From a layer's weight to its masked weight. The members of a stack are ranked apart."""

    def __init__(
        self,
        layer: Any,
        remaining_ratio: float,
        pattern: str,
        is_head: bool,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        self.n_members, shape = n_members(layer), layer.weight.shape
        if pattern == "filter" and not is_head:
            axes = 1 if isinstance(layer, CONVOLUTIONS) else len(shape) - 1
        elif pattern in ("row", "kernel") and isinstance(layer, CONVOLUTIONS):
            axes = 2 if pattern == "kernel" else len(shape) - 1
        else:
            axes = len(shape)
        scores = initial_weight((shape[:axes].numel(), 1), generator) * fan_in(layer) ** -0.5
        self.scores = nn.Parameter(scores.view(*shape[:axes], *[1] * (len(shape) - axes)))
        self.outputs = shape.numel() // fan_in(layer) // self.n_members if is_head else 0
        share = max(remaining_ratio, _SPARSEST_HEAD) if is_head else remaining_ratio
        self.count = max(round(share * len(scores) / self.n_members), self.outputs, 1)

    def forward(self, weight: Tensor) -> Tensor:
        mask = self._top().clamp_(min=_LEAK) if self.training else self._top()
        return _StraightThrough.apply(self.scores, weight, mask)

    def kept(self, weight: Tensor) -> Tensor:
        return self._top().bool().expand_as(weight)

    def _top(self) -> Tensor:
        sizes = self.scores.detach().abs()
        if self.outputs:
            rows = sizes.view(self.n_members * self.outputs, -1)
            rows.scatter_(1, rows.argmax(1, keepdim=True), torch.inf)
        return _largest(sizes.view(self.n_members, -1), self.count).view_as(sizes)


def _largest(sizes: Tensor, count: int) -> Tensor:
    """Ones at exactly ``count`` of the largest in each row. It may overwrite ``sizes``."""
    if not sizes.is_cpu:
        return torch.zeros_like(sizes).scatter_(1, sizes.topk(count, sorted=False).indices, 1)
    # numpy selects in linear time with SIMD, ten times faster than torch.
    values = sizes.numpy()
    least = np.partition(values, -count)[:, -count, None]
    kept = values >= least
    if np.count_nonzero(kept) > count * len(kept):
        for row, tied in zip(kept, values == least, strict=True):
            row[np.flatnonzero(tied)[: np.count_nonzero(row) - count]] = False
    values[:] = kept
    return sizes


class _StraightThrough(torch.autograd.Function):
    """``weight · mask``, with ∂L/∂score = sign(score) · weight · ∂L/∂output."""

    @staticmethod
    def forward(context: Any, scores: Tensor, weight: Tensor, mask: Tensor) -> Tensor:
        context.save_for_backward(scores, weight)
        return weight * mask

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        scores, weight = context.saved_tensors
        return (gradient * weight).sum_to_size(scores.shape).mul_(scores.sign()), None, None


class _Fixed(nn.Module):
    mask: Tensor

    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self.register_buffer("mask", mask.clone())

    def forward(self, weight: Tensor) -> Tensor:
        return weight * self.mask

    def kept(self, weight: Tensor) -> Tensor:
        return self.mask
