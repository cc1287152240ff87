"""A user's torch module, made ready to train."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from skfairdc.training import class_logits


def own_copy(module: Any, sample: Tensor, n_outputs: int) -> nn.Module:
    """A copy of an instance, or a new instance of a class, checked on a ``sample`` of inputs."""
    made = copy.deepcopy(module) if isinstance(module, nn.Module) else module()
    if not isinstance(made, nn.Module):
        raise ValueError(f"module must be a torch module or make one; it made {made!r}.")
    try:
        with torch.no_grad():
            outputs = made.float().cpu().eval()(sample)  # which also gives lazy layers their shape
    except RuntimeError as error:
        raise ValueError(
            f"module failed on a batch of shape {tuple(sample.shape)}: {error}. Set encoding=None "
            "to give it X's own columns, or begin it with torch.nn.LazyLinear."
        ) from error
    if not isinstance(outputs, Tensor) or class_logits(outputs).shape != (len(sample), n_outputs):
        found = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        raise ValueError(
            f"module must return a tensor of shape (rows, {n_outputs}); for {len(sample)} rows it "
            f"returned {found}. Change its last layer."
        )
    return made
