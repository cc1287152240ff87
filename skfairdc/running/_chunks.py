"""A module's inputs, read a chunk at a time and sent to its device."""

import math
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.inputs import read_chunks
from skfairdc.running._devices import device_of, placed
from skfairdc.running._lookups import Lookups, as_lookups
from skfairdc.running._runtime import default_modes, threads_for

_CHUNK_CELLS = 2**19  # of inputs made dense at once: enough to spread the cost, and still in cache
_CHUNK_ROWS = 4096
_CHUNK_TOKENS = 2**12  # far fewer, since a module makes hundreds of numbers of each


def evaluate(
    module: nn.Module,
    function: Callable[[Any, Tensor, Any], Tensor],
    inputs: Any,
    device: Any,
    dim: int = 0,
    places: Any = slice(None),
) -> Tensor:
    """``function(module, inputs[rows], rows)`` for the rows at some ``places``, a chunk at a time.

    A module in training is used where it is; one on the CPU may be copied to ``device``.
    """
    with default_modes(), torch.no_grad(), threads_for(module):
        module = placed(module, device)
        device = device_of(module)
        inputs = as_lookups(inputs, module, _CHUNK_ROWS) if device.type == "cpu" else inputs
        # Lookups make their table anew for each chunk, which must be long enough to repay that.
        step = max(chunk_rows(inputs), 2 * getattr(inputs, "table_rows", 0))
        is_all = isinstance(places, slice)
        starts = range(0, inputs.shape[0] if is_all else len(places), step)
        spans: list[Any] = [slice(start, start + step) for start in starts]
        spans = spans if is_all else [places[each] for each in spans]
        with closing(read_chunks(inputs, spans)) as chunks:
            pairs = zip(chunks, spans, strict=True)
            results = [function(module, to_device(chunk, device), rows) for chunk, rows in pairs]
        return torch.cat(results, dim).cpu()


def chunk_rows(inputs: Any) -> int:
    cells = _CHUNK_TOKENS if getattr(inputs, "dtype", None) is np.int64 else _CHUNK_CELLS
    return max(32, min(_CHUNK_ROWS, cells // math.prod(inputs.shape[1:])))


def to_device(values: Any, device: torch.device) -> Any:
    if isinstance(values, Lookups):
        return values
    values = torch.as_tensor(values)
    if device.type != "cpu" and values.dtype == torch.float64:
        values = values.float()  # Apple's GPUs have no float64, and most others are slow at it
    if values.is_cpu and device.type == "cuda":
        values = values.pin_memory()  # or the copy would wait for the GPU
    return values.to(device, non_blocking=device.type == "cuda")
