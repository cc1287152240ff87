"""The shapes in which a module may give its outputs, reduced to one."""

from torch import Tensor, nn


def as_outputs(outputs: Tensor, n_outputs: int) -> Tensor:
    """A column for each output, from a module that may give one logit for two classes."""
    outputs = outputs[:, None] if outputs.ndim == 1 else outputs
    return (
        nn.functional.pad(outputs, (1, 0)) if (outputs.shape[1], n_outputs) == (1, 2) else outputs
    )
