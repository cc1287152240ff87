"""The module to be trained: the built-in network, or a copy of the user's."""

import copy
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.nn import MLP, ResNet18
from skfairdc.nn.networks import Copies, StackedMLP, as_outputs
from skfairdc.training import Rows


def make_network(estimator: Any, rows: Rows, generator: torch.Generator) -> nn.Module:
    if estimator.module is None:
        return MLP(_sizes(estimator, rows), generator)
    module, n_outputs = estimator.module, estimator._n_outputs()
    if module == "resnet18":
        module = partial(ResNet18, n_outputs, _sizes(estimator, rows)[1:-1], rows.inputs.shape[1])
    return _own_copy(module, rows.sample(), n_outputs)


def make_members(estimator: Any, rows: Rows, count: int, generator: torch.Generator) -> nn.Module:
    if estimator.module is None:
        return StackedMLP(count, _sizes(estimator, rows), estimator.feature_layer, generator)
    copies = [make_network(estimator, rows, generator) for _ in range(count)]
    return Copies(copies, estimator._n_outputs(), estimator.feature_layer)


def hidden_widths(sizes: Any, usual: tuple[int, ...]) -> list[int]:
    return np.atleast_1d(usual if isinstance(sizes, str) else sizes).astype(int).tolist()


def _sizes(estimator: Any, rows: Rows) -> list[int]:
    hidden = hidden_widths(estimator.hidden_layer_sizes, estimator._usual_widths())
    return [rows.inputs.shape[1], *hidden, estimator._n_outputs()]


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
