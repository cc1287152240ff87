"""The loss of the task plus λ times the penalty."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss

from skfairdc.nn import Batch, Ensemble, as_outputs, forward_with_features
from skfairdc.training._rows import Rows


class Step(NamedTuple):
    descended: Tensor  # what the optimiser lowers
    loss: Tensor  # what the history shows
    penalty: Tensor | None
    outputs: Tensor


class Objective(nn.Module):
    """skorch's criterion. λ is a buffer, so that checkpoints hold it."""

    fairness_weight: Tensor

    def __init__(
        self,
        penalty: nn.Module | None,
        fairness_weight: float,
        n_outputs: int,
        feature_layer: str | None,
    ) -> None:
        super().__init__()
        self.penalty, self.n_outputs, self.feature_layer = penalty, n_outputs, feature_layer
        self.needs_features = getattr(penalty, "needs_features", False)
        self.register_buffer("fairness_weight", torch.tensor(fairness_weight, dtype=torch.float64))

    def forward(self, module: nn.Module, rows: Rows) -> Step:
        if self.needs_features:
            outputs, features = forward_with_features(module, rows.inputs, self.feature_layer)
        else:
            outputs, features = module(rows.inputs), None
        outputs = as_outputs(outputs, self.n_outputs)
        loss = _mean(_losses(outputs, rows.targets), rows.loss_weights)
        if self.penalty is None:
            return Step(loss, loss, None, outputs)
        penalty = self._penalise(rows, outputs, features, rows.weights)
        loss = loss + self.fairness_weight * penalty
        return Step(loss, loss, penalty, outputs)

    def _penalise(
        self, rows: Rows, outputs: Tensor, features: Tensor | None, weights: Tensor | None
    ) -> Tensor:
        assert self.penalty is not None
        return self.penalty(
            Batch(
                logits=outputs,
                attribute=rows.attribute,
                labels=rows.targets,
                features=features,
                weights=weights,
            )
        )


class EnsembleObjective(Objective):
    """The same for each member, on the rows outside its fold, plus the loss of the group head."""

    turn = 0

    def forward(self, module: Ensemble, rows: Rows) -> Step:  # type: ignore[override]
        views, n_members = module.views(rows.inputs), module.n_members
        seen = rows.folds != torch.arange(n_members, device=rows.folds.device)[:, None]
        share = seen * (n_members / max(n_members - 1, 1))
        weights = share if rows.loss_weights is None else share * rows.loss_weights
        loss = _mean(_losses(views.outputs, rows.targets.expand(n_members, -1)), weights)

        # Members take turns under the penalty: the same pull on average, for the cost of one.
        self.turn = member = (self.turn + 1) % n_members
        penalty = self._penalise(
            rows,
            views.outputs[member].T,
            views.features[member].T if self.needs_features else None,
            seen[member] if rows.weights is None else seen[member] * rows.weights,
        )
        descended = loss = loss + self.fairness_weight * penalty
        if module.n_groups and self.training:
            cells = rows.groups + (module.n_groups * rows.targets if module.n_strata > 1 else 0)
            errors = nll_loss(
                views.groups.flatten(1, 2), cells.expand(n_members, -1), reduction="none"
            )
            descended = loss + _mean(errors, weights)
        return Step(n_members * descended, loss, penalty, views.outputs.detach().mean(0).T)


def _losses(outputs: Tensor, targets: Tensor) -> Tensor:
    """Each row's squared error or cross-entropy. Classes are axis 1 of ``outputs``."""
    if targets.is_floating_point():
        return (outputs[:, 0] - targets).square()
    return cross_entropy(outputs, targets, reduction="none")


def _mean(losses: Tensor, weights: Tensor | None) -> Tensor:
    return losses.mean() if weights is None else (losses * weights).mean()
