"""The module to be trained: the built-in network, or a copy of the user's."""

import copy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from skfairdc.nn import MLP, ResNet18
from skfairdc.nn.networks import Copies, StackedMLP, as_outputs
from skfairdc.training._configuration import Configuration
from skfairdc.training._rows import Rows


def make_network(
    configuration: Configuration, rows: Rows, n_outputs: int, generator: torch.Generator
) -> nn.Module:
    module, width, hidden = configuration.module, rows.inputs.shape[1], configuration.hidden_widths
    if module is None:
        return MLP([width, *hidden, n_outputs], generator)
    if module == "resnet18":
        module = partial(ResNet18, n_outputs, hidden, width)
    return _own_copy(module, rows.sample(), n_outputs)


def make_members(
    configuration: Configuration, rows: Rows, n_outputs: int, count: int, generator: torch.Generator
) -> nn.Module:
    if configuration.module is None:
        sizes = [rows.inputs.shape[1], *configuration.hidden_widths, n_outputs]
        return StackedMLP(count, sizes, configuration.feature_layer, generator)
    copies = [make_network(configuration, rows, n_outputs, generator) for _ in range(count)]
    return Copies(copies, n_outputs, configuration.feature_layer)


def _own_copy(module: Any, sample: Tensor, n_outputs: int) -> nn.Module:
    """A copy of an instance, or a new instance of a class, checked on a ``sample`` of inputs."""
    made = copy.deepcopy(module) if isinstance(module, nn.Module) else module()
    if not isinstance(made, nn.Module):
        raise ValueError(f"module must be a torch module or make one; it made {made!r}.")
    try:
        with torch.no_grad():
            outputs = made.float().cpu().eval()(sample)  # which also gives lazy layers their shape
    except RuntimeError as error:
        remedy = (
            "Images reach it as (rows, channels, height, width)."
            if sample.ndim > 2
            else "Set encoding=None to give it X's own columns, or begin it with nn.LazyLinear."
        )
        raise ValueError(
            f"module failed on a batch of shape {tuple(sample.shape)}: {error}. {remedy}"
        ) from error
    if not isinstance(outputs, Tensor) or as_outputs(outputs, n_outputs).shape != (
        len(sample),
        n_outputs,
    ):
        found = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        raise ValueError(
            f"module must return a tensor of shape (rows, {n_outputs}); for {len(sample)} rows it "
            f"returned {found}. Change its last layer."
        )
    return made
