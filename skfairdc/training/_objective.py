"""The loss of the task plus λ times the penalty."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from skfairdc.nn import Batch, Penalty, Task, forward_with_features
from skfairdc.nn.networks import as_outputs, logits_of
from skfairdc.training._rows import Rows
from skfairdc.training._runtime import mixed_precision


class Step(NamedTuple):
    descended: Tensor  # what the optimiser lowers
    loss: Tensor  # what the history shows
    penalty: Tensor | None
    outputs: Tensor


class Objective(nn.Module):
    """skorch's criterion. λ is a buffer, so that checkpoints hold it."""

    fairness_weight: Tensor
    n_step_kinds = 1  # the kinds of step, which alternate

    def __init__(
        self,
        penalty: Penalty | None,
        fairness_weight: float,
        n_outputs: int,
        feature_layer: str | None,
        sparsity: float = 0.0,
    ) -> None:
        super().__init__()
        self.n_outputs, self.feature_layer, self.sparsity = n_outputs, feature_layer, sparsity
        self.penalties: Any = nn.ModuleList([] if penalty is None else [penalty])
        self.needs_features = penalty is not None and penalty.needs_features
        self.needs_inputs = penalty is not None and penalty.needs_inputs
        self.first_weight = fairness_weight
        self.register_buffer("fairness_weight", torch.tensor(fairness_weight, dtype=torch.float64))

    def prepare(
        self, module: nn.Module, rows: Rows, generator: torch.Generator, groups: Sequence[Any] = ()
    ) -> None:
        """Tell the penalties what they will be shown, with the names of the ``groups``."""
        if not self.penalties:
            return
        n_features = self._n_features(module, rows) if self.needs_features else 0
        attribute = rows.attribute
        n_groups = int(attribute.max()) + 1 if attribute.ndim == 1 else 0
        n_coordinates = 0 if n_groups else attribute.shape[1]
        task = Task(self.n_outputs, n_groups, n_coordinates, n_features, generator, groups)
        for penalty in self.penalties:
            penalty.prepare(task)

    @torch.no_grad()
    def _n_features(self, module: Any, rows: Rows) -> int:
        return forward_with_features(module.eval(), rows.sample(), self.feature_layer)[1].shape[1]

    def forward(self, module: nn.Module, rows: Rows, kind: int) -> Step:
        with mixed_precision(rows.inputs):
            if self.needs_features:
                outputs, features = forward_with_features(module, rows.inputs, self.feature_layer)
            else:
                outputs, features = logits_of(module, rows.inputs), None
        outputs = as_outputs(outputs.float(), self.n_outputs)
        loss = _mean(row_losses(outputs, rows.targets), rows.loss_weights)
        if not self.penalties:
            return Step(loss, loss, None, outputs)
        penalty = self.penalties[0](
            as_batch(
                rows,
                outputs,
                features,
                rows.weights,
                lambda x: as_outputs(logits_of(module, x), self.n_outputs),
            )
        )
        descended = loss + self.fairness_weight * penalty
        return Step(descended, self.shown(loss, penalty), penalty, outputs)

    def shown(self, loss: Tensor, penalty: Tensor | None) -> Tensor:
        """Epochs are compared by their loss, so it must not grow with a λ that is raised."""
        if penalty is None:
            return loss
        return torch.add(loss.detach(), penalty.detach(), alpha=self.first_weight)

    def regularise(self, module: Any) -> None:
        """Add to the gradients of ``module`` those of any price on its weights."""


def as_batch(
    rows: Rows,
    outputs: Tensor,
    features: Tensor | None,
    weights: Tensor | None,
    network: Callable[[Tensor], Tensor] | None = None,
) -> Batch:
    return Batch(
        logits=outputs,
        attribute=rows.attribute,
        labels=rows.targets,
        features=None if features is None else features.float(),
        weights=weights,
        inputs=rows.inputs if isinstance(rows.inputs, Tensor) else None,
        network=network,
    )


def row_losses(outputs: Tensor, targets: Tensor) -> Tensor:
    """Each row's squared error or cross-entropy. Classes are axis 1 of ``outputs``."""
    if targets.is_floating_point():
        return (outputs[:, 0] - targets).square()
    return cross_entropy(outputs, targets, reduction="none")


def _mean(losses: Tensor, weights: Tensor | None) -> Tensor:
    return losses.mean() if weights is None else (losses * weights).mean()
