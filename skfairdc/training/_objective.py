"""The loss of the task plus λ times the penalty."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from skfairdc.nn import Batch, forward_with_features
from skfairdc.training._rows import Rows


class Step(NamedTuple):
    loss: Tensor
    logits: Tensor
    penalty: Tensor | None


def class_logits(outputs: Tensor) -> Tensor:
    """One logit per class, from a module that may give a single one for two classes."""
    outputs = outputs[:, None] if outputs.ndim == 1 else outputs
    return nn.functional.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs


class Objective(nn.Module):
    """skorch's criterion. λ is a buffer, so that checkpoints hold it."""

    fairness_weight: Tensor

    def __init__(
        self, penalty: nn.Module | None, fairness_weight: float, feature_layer: str | None
    ) -> None:
        super().__init__()
        self.penalty = penalty
        self.feature_layer = feature_layer
        self.needs_features = getattr(penalty, "needs_features", False)
        self.register_buffer("fairness_weight", torch.tensor(fairness_weight, dtype=torch.float64))

    def forward(self, module: nn.Module, rows: Rows) -> Step:
        if self.needs_features:
            outputs, features = forward_with_features(module, rows.inputs, self.feature_layer)
        else:
            outputs, features = module(rows.inputs), None
        logits = class_logits(outputs)
        if rows.loss_weights is None:
            loss = nn.functional.cross_entropy(logits, rows.targets)
        else:
            losses = nn.functional.cross_entropy(logits, rows.targets, reduction="none")
            loss = losses.dot(rows.loss_weights) / len(losses)
        if self.penalty is None or rows.attribute is None:
            return Step(loss, logits, None)
        penalty = self.penalty(
            Batch(
                logits=logits,
                attribute=rows.attribute,
                labels=rows.targets,
                features=features,
                weights=rows.weights,
            )
        )
        return Step(loss + self.fairness_weight * penalty, logits, penalty)
