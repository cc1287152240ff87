"""The networks of a path over weights, trained side by side where a GPU makes that nearly free."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from skfairdc.estimators._fitting import Fitting, Trained
from skfairdc.estimators._folds import FOLDS
from skfairdc.estimators._modules import make_members, make_network
from skfairdc.estimators._recipe import make_recipe
from skfairdc.estimators._scoring import as_scores
from skfairdc.nn import DistanceCovariance
from skfairdc.training import History, MemberHistories, StackObjective, evaluate, train

_NO_FOLD = FOLDS  # for a member that trains on every row


def can_stack(fitting: Fitting) -> bool:
    """Only where members cannot affect each other, and the penalty is one sort for each."""
    estimator = fitting.estimator
    penalty = estimator._parity_penalty()
    return (
        type(penalty) is DistanceCovariance
        and not (penalty.needs_features or estimator.dual_step or estimator.callbacks)
        and estimator.module is None
        and not estimator._is_masked
        and isinstance(estimator.optimizer, str)
        and estimator._n_outputs() <= 2
        and fitting.rows.attribute.ndim == 1
    )


def train_stacked(fitting: Fitting, weights: list[float]) -> None:
    """Leave in ``fitting`` each weight's network and, without validation rows, its blind scores."""
    estimator, validation = fitting.estimator, fitting.validation_rows
    rows = replace(fitting.rows, folds=fitting.folds())
    folds = [_NO_FOLD] if validation else [_NO_FOLD, *range(FOLDS)]
    if validation:
        validation = replace(validation, folds=np.full(len(validation), -1))

    start = make_network(estimator, rows, fitting.generator())
    stack = make_members(estimator, rows, len(weights) * len(folds), fitting.generator())
    pairs = zip(stack.parameters(), start.parameters(), strict=True)
    for stacked, single in pairs:
        stacked.data[:] = single.data.view(stacked.shape[1:])
    objective = StackObjective(
        estimator._penalty(),
        torch.tensor(weights, dtype=torch.float32).repeat_interleave(len(folds)),
        torch.tensor(folds * len(weights)),
        estimator._n_outputs(),
    )
    recipe = make_recipe(estimator, len(rows), fitting.seed, fitting.device, searching=False)
    history = train(
        stack, objective, rows, validation, replace(recipe, callbacks=[MemberHistories()])
    )

    for place, weight in enumerate(weights):
        member, network = place * len(folds), copy.deepcopy(start).eval()
        for stacked, single in zip(stack.parameters(), network.parameters(), strict=True):
            single.data = stacked.data[member].view_as(single).clone()
        own = History(_own_epoch(epoch, member, weight) for epoch in history)
        fitting.networks[weight] = Trained(network, own, float(weight), {})
    if not validation:
        outputs = evaluate(stack, lambda stack, x: stack(x)[0], rows.inputs, fitting.device, dim=-1)
        outputs = outputs.unflatten(0, (len(weights), -1))
        blind = outputs[:, 1 + rows.folds, :, np.arange(len(rows))]
        for place, weight in enumerate(weights):
            fitting.blind_scores[weight] = as_scores(blind[:, place])


def _own_epoch(epoch: dict[str, Any], member: int, weight: float) -> dict[str, Any]:
    shared = {key: epoch[key] for key in ("epoch", "dur")}
    return shared | epoch["members"][member] | {"fairness_weight": float(weight)}
