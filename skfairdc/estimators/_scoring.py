"""A trained module's scores on the rows that it is measured on."""

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.nn import Ensemble, as_outputs, directions
from skfairdc.steering import Scores, ScoreSet
from skfairdc.training import Rows, evaluate, threads_for


def score_network(module: nn.Module, rows: Rows, n_outputs: int) -> ScoreSet:
    with threads_for(module):
        outputs = evaluate(lambda inputs: as_outputs(module(inputs), n_outputs), rows.inputs)
    scores = Scores(
        outputs.T.contiguous().numpy(), np.empty((n_outputs, 0, len(rows)), dtype=np.float32)
    )
    return ScoreSet(scores, scores, [scores])


def score_members(ensemble: Ensemble, rows: Rows) -> ScoreSet:
    n_outputs = len(ensemble.multipliers)

    def together(inputs: Tensor) -> Tensor:
        views = ensemble.views(inputs)
        return torch.cat([views.outputs, views.groups.exp().flatten(1, 2)], dim=1)

    def scores(values: Tensor) -> Scores:
        groups = values[n_outputs:].view(ensemble.n_strata, ensemble.n_groups, len(rows))
        return Scores(values[:n_outputs].numpy(), directions(values[:n_outputs], groups).numpy())

    with threads_for(ensemble):
        values = evaluate(together, rows.inputs, dim=-1)
        blind = values.gather(0, torch.from_numpy(rows.folds.clip(0)).expand_as(values[:1]))[0]
        return ScoreSet(scores(blind), scores(values.mean(0)), [scores(each) for each in values])
