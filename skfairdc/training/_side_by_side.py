"""The networks of a path over weights, trained side by side where a GPU makes that nearly free."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from skorch.history import History

from skfairdc.nn import DistanceCovariance
from skfairdc.steering import FOLDS
from skfairdc.training._modules import make_members, make_network
from skfairdc.training._net import train
from skfairdc.training._rows import evaluate
from skfairdc.training._scoring import as_scores
from skfairdc.training._stack import MemberHistories, StackObjective
from skfairdc.training._trainer import Trained, Trainer

_NO_FOLD = FOLDS  # for a member that trains on every row


def can_stack(trainer: Trainer) -> bool:
    """Only where members cannot affect each other, and the penalty is one sort for each."""
    configuration = trainer.configuration
    penalty = configuration.new_penalty()
    return (
        _is_worth_stacking(trainer.device)
        and type(penalty) is DistanceCovariance
        and not (penalty.needs_features or configuration.dual_step or configuration.callbacks)
        and configuration.module is None
        and configuration.ticket is None
        and isinstance(configuration.optimizer, str)
        and trainer.n_outputs <= 2
        and trainer.penalising.is_single
        and trainer.rows.attribute.ndim == 1
        and trainer.plan.request.selection_rate is None
    )


def _is_worth_stacking(device: torch.device) -> bool:
    return device.type != "cpu"


def train_stacked(trainer: Trainer, weights: list[float]) -> None:
    """Leave in ``trainer`` each weight's network and, without validation rows, its scores."""
    configuration, n_outputs, penalty = (
        trainer.configuration,
        trainer.n_outputs,
        trainer.penalising.penalty(),
    )
    assert penalty is not None
    rows = replace(trainer.rows, folds=trainer.plan.folds(trainer.seed))
    folds = [_NO_FOLD, *range(FOLDS)] if trainer.validation is None else [_NO_FOLD]

    start = make_network(configuration, rows, n_outputs, trainer.generator())
    count = len(weights) * len(folds)
    stack = make_members(configuration, rows, n_outputs, count, trainer.generator())
    pairs = zip(stack.parameters(), start.parameters(), strict=True)
    for stacked, single in pairs:
        stacked.data[:] = single.data.view(stacked.shape[1:])
    objective = StackObjective(
        penalty,
        torch.tensor(weights, dtype=torch.float32).repeat_interleave(len(folds)),
        torch.tensor(folds * len(weights)),
        n_outputs,
    )
    settings = configuration.settings(len(rows), trainer.seed, trainer.device, searching=False)
    settings = replace(settings, callbacks=[MemberHistories()])
    history = train(stack, objective, rows, trainer.validation_for_training(), settings)

    for place, weight in enumerate(weights):
        member, network = place * len(folds), copy.deepcopy(start).eval()
        for stacked, single in zip(stack.parameters(), network.parameters(), strict=True):
            single.data = stacked.data[member].view_as(single).clone()
        own = History(_own_epoch(epoch, member, weight) for epoch in history)
        trainer.networks[weight] = Trained(network, own, float(weight))
    if trainer.validation is None:
        outputs = evaluate(stack, lambda stack, x, _: stack(x)[0], rows.inputs, trainer.device, -1)
        outputs = outputs.unflatten(0, (len(weights), -1))
        out_of_fold = outputs[:, 1 + rows.folds, :, np.arange(len(rows))][trainer.scored]
        for place, weight in enumerate(weights):
            trainer.single_scores[weight] = as_scores(out_of_fold[:, place])


def _own_epoch(epoch: dict[str, Any], member: int, weight: float) -> dict[str, Any]:
    shared = {key: epoch[key] for key in ("epoch", "dur")}
    return shared | epoch["members"][member] | {"fairness_weight": float(weight)}
