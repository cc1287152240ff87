"""A trained module's scores on the rows that it is measured on."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.nn.networks import Ensemble, as_outputs, directions, n_directions
from skfairdc.steering import Scores, ScoreSet
from skfairdc.training import evaluate

_CACHED_ROWS = 16_384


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


def score_members(
    ensemble: Ensemble, inputs: Any, folds: np.ndarray, device: torch.device
) -> ScoreSet:
    n_outputs = len(ensemble.multipliers)

    def together(ensemble: Ensemble, inputs: Tensor) -> Tensor:
        views = ensemble.views(inputs)
        return torch.cat([views.outputs, views.groups.exp().flatten(1, 2)], dim=1)

    values = evaluate(ensemble, together, inputs, device, dim=-1)
    groups = values[:, n_outputs:].unflatten(1, (ensemble.n_strata, ensemble.n_groups))
    return as_score_set(values[:, :n_outputs], groups, folds.clip(0))


def as_score_set(outputs: Tensor, groups: Tensor, folds: np.ndarray) -> ScoreSet:
    """From each member's outputs and probabilities of groups, and the member blind to each row."""

    def scores(outputs: Tensor, groups: Tensor) -> Scores:
        width = n_directions(len(outputs), groups.shape[1])
        along = np.empty((len(outputs), width, len(folds)), outputs.numpy().dtype)
        for start in range(0, len(folds), _CACHED_ROWS):
            rows = slice(start, start + _CACHED_ROWS)
            along[..., rows] = directions(outputs[:, rows], groups[..., rows]).numpy()
        return Scores(outputs.numpy(), along)

    def blind(values: Tensor) -> Tensor:
        return values.gather(0, torch.from_numpy(folds).expand_as(values[:1]))[0]

    members = [scores(*each) for each in zip(outputs, groups, strict=True)]
    return ScoreSet(
        scores(blind(outputs), blind(groups)), scores(outputs.mean(0), groups.mean(0)), members
    )
