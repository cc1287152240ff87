"""The module to be trained: the built-in network, or a copy of the user's."""

import copy
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from skfairdc.inputs import IntegerEncoder, PlainEncoder, Table, take_rows
from skfairdc.nn import MLP, ResNet18
from skfairdc.nn.networks import Copies, StackedMLP, as_outputs, logits_of, padding_id
from skfairdc.running import on_cpu_with_seed
from skfairdc.training._configuration import Configuration
from skfairdc.training._rows import Rows

_MISMATCHES = RuntimeError, IndexError, TypeError, AssertionError  # by which inputs are refused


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


def plain_encoder(module: Any, X: Table) -> PlainEncoder:
    """Integers stay integers for a module that refuses floats. Counts and pixels become floats."""
    is_frame = isinstance(X, pd.DataFrame)
    kinds = {dtype.kind for dtype in (X.dtypes if is_frame else [X.dtype])}
    if not (callable(module) and kinds <= {"i", "u"}):
        return PlainEncoder()
    ids = torch.from_numpy(IntegerEncoder().transform(take_rows(X, slice(2))))
    with on_cpu_with_seed(0), torch.no_grad():
        made = _instance(module)
        # With an embedding, the error that integers meet is the one to show.
        embeds = any(isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in made.modules())
        if _takes(made, ids.float()) or not (embeds or _takes(made, ids)):
            return PlainEncoder()
    return IntegerEncoder(padded=not is_frame and padding_id(made) is not None)


def _takes(module: nn.Module, inputs: Tensor) -> bool:
    try:
        logits_of(module, inputs)
    except _MISMATCHES:
        return False
    return True


def _instance(module: Any) -> nn.Module:
    """A copy of an instance, or a new instance of a class, on the CPU."""
    made = copy.deepcopy(module) if isinstance(module, nn.Module) else module()
    if not isinstance(made, nn.Module):
        raise ValueError(f"module must be a torch module or make one; it made {made!r}.")
    return made.cpu().float().eval()


def _own_copy(module: Any, sample: Tensor, n_outputs: int) -> nn.Module:
    """An instance that has been checked on a ``sample`` of inputs."""
    made = _instance(module)
    try:
        with torch.no_grad():
            outputs = logits_of(made, sample)  # which also gives lazy layers their shape
    except _MISMATCHES as error:
        remedy = (
            "Images reach it as (rows, channels, height, width)."
            if sample.ndim > 2
            else "Set encoding=None to give it X's own columns, or begin it with nn.LazyLinear."
            if sample.is_floating_point()
            else "X reaches it as int64. Check that its embedding has a row for every id."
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
            f"module must return a tensor of shape (rows, {n_outputs}), or an object with such "
            f"logits; for {len(sample)} rows it returned {found}. Change its last layer."
        )
    return made
