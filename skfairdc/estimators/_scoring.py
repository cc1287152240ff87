"""A trained module's scores on the rows that it is measured on."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.nn import Ensemble, as_outputs, directions
from skfairdc.steering import Scores, ScoreSet
from skfairdc.training import Rows, evaluate


def outputs_of(
    module: nn.Module, inputs: Any, n_outputs: int, device: Any, dtype: torch.dtype = torch.float32
) -> Tensor:
    return evaluate(
        module, lambda module, chunk: as_outputs(module(chunk.to(dtype)), n_outputs), inputs, device
    )


def as_scores(outputs: Tensor) -> Scores:
    """Outputs of shape (n, outputs), with no direction to correct them along."""
    none = np.empty((outputs.shape[1], 0, len(outputs)), dtype=np.float32)
    return Scores(outputs.T.contiguous().numpy(), none)


def score_members(ensemble: Ensemble, rows: Rows, device: torch.device) -> ScoreSet:
    n_outputs = len(ensemble.multipliers)

    def together(ensemble: Ensemble, inputs: Tensor) -> Tensor:
        views = ensemble.views(inputs)
        return torch.cat([views.outputs, views.groups.exp().flatten(1, 2)], dim=1)

    def scores(values: Tensor) -> Scores:
        groups = values[n_outputs:].view(ensemble.n_strata, ensemble.n_groups, len(rows))
        return Scores(values[:n_outputs].numpy(), directions(values[:n_outputs], groups).numpy())

    values = evaluate(ensemble, together, rows.inputs, device, dim=-1)
    blind = values.gather(0, torch.from_numpy(rows.folds.clip(0)).expand_as(values[:1]))[0]
    return ScoreSet(scores(blind), scores(values.mean(0)), [scores(each) for each in values])
