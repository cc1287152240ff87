"""A trained module's scores on the rows that it is measured on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.nn.networks import Ensemble, as_outputs, logits_of
from skfairdc.running._chunks import evaluate
from skfairdc.running._devices import device_of
from skfairdc.steering import Scores


def outputs_of(
    module: nn.Module,
    inputs: Any,
    n_outputs: int,
    device: Any,
    dtype: torch.dtype = torch.float32,
    known: Sequence[np.ndarray] = (),
    places: Any = slice(None),
) -> Tensor:
    """(n, outputs). ``known`` has the rows' one-hot cells, for a correction that reads them."""

    def forward(module: nn.Module, chunk: Tensor, rows: slice) -> Tensor:
        chunk = _in(dtype, chunk)
        if not known:
            return as_outputs(logits_of(module, chunk), n_outputs)
        cells = (torch.tensor(each[..., rows], dtype=dtype) for each in known)
        return module(chunk, [each.to(device_of(module)) for each in cells])

    return evaluate(module, forward, inputs, device, places=places)


def score_members(
    module: Ensemble,
    inputs: Any,
    folds: np.ndarray,
    device: Any,
    dtype: torch.dtype = torch.float32,
    places: Any = slice(None),
) -> Scores:
    """Of an ensemble, on the rows at some ``places``, which lie in these ``folds``."""

    def together(ensemble: Ensemble, inputs: Tensor, rows: slice) -> Tensor:
        outputs, _, cells = ensemble.views(_in(dtype, inputs))
        return torch.cat([outputs, *(each.exp().flatten(1, 2) for each in cells)], dim=1)

    values = evaluate(module, together, inputs, device, -1, places)
    outputs, *cells = values.split([values.shape[1] - sum(module.sizes), *module.sizes], 1)
    pairs = zip(cells, module.shapes, strict=True)
    memberships = [each.unflatten(1, shape).numpy() for each, shape in pairs]
    return Scores(outputs.contiguous().numpy(), memberships, folds)


def _in(dtype: torch.dtype, inputs: Tensor) -> Tensor:
    return inputs.to(dtype) if inputs.dtype.is_floating_point else inputs
