"""The loss of the task plus λ times the penalty."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss

from skfairdc.nn import Batch, Penalty, Task, forward_with_features
from skfairdc.nn.networks import as_outputs, logits_of
from skfairdc.nn.penalties import as_penalty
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
        return Step(*self._penalised(loss, penalty), penalty, outputs)

    def _penalised(self, loss: Tensor, penalty: Tensor) -> tuple[Tensor, Tensor]:
        # Epochs are compared by their loss, so it must not grow with a λ that dual ascent raises.
        shown = torch.add(loss.detach(), penalty.detach(), alpha=self.first_weight)
        return loss + self.fairness_weight * penalty, shown


class EnsembleObjective(Objective):
    """The same for each member, on the rows outside its fold, plus the loss of the group head."""

    def prepare(
        self, module: Any, rows: Rows, generator: torch.Generator, groups: Sequence[Any] = ()
    ) -> None:
        self.n_step_kinds = module.n_members
        self.penalties += [
            as_penalty(p) for p in self.penalties for _ in range(module.n_members - 1)
        ]
        super().prepare(module, rows, generator, groups)

    def _n_features(self, module: Any, rows: Rows) -> int:
        return module.head.weight.shape[-1]

    def forward(self, module: Any, rows: Rows, kind: int) -> Step:
        with mixed_precision(rows.inputs):
            views, n_members = module.views(rows.inputs), module.n_members
        views = views._replace(outputs=views.outputs.float())
        seen = rows.folds != torch.arange(n_members, device=rows.folds.device)[:, None]
        share = seen * (n_members / max(n_members - 1, 1))
        loss = _mean(self._weighted_losses(views.outputs, rows), share)

        descended, shown, penalty = loss, loss.detach(), None
        if self.penalties:
            # Members take turns under the penalty: the same pull on average, for the cost of one.
            features = views.features[kind].T if self.needs_features else None
            frequencies = seen[kind] if rows.weights is None else seen[kind] * rows.weights
            outputs, network = views.outputs[kind].T, lambda x: module.members(x)[0][kind].T
            penalty = self.penalties[kind](as_batch(rows, outputs, features, frequencies, network))
            descended, shown = self._penalised(loss, penalty)
        for place, cells in enumerate(views.cells if self.training else ()):
            targets = rows.cells[:, place].expand(n_members, -1)
            errors = nll_loss(cells.flatten(1, 2), targets, reduction="none", ignore_index=-1)
            descended = descended + _mean(
                errors, share if rows.frequencies is None else share * rows.frequencies
            )
        descended = n_members * descended
        if self.sparsity:
            # A group lasso. The last layer pays too, or it would make up for a shrinking first.
            first, last = module.members[0].weight, module.members[-1].weight
            size = first.square().sum(1).add(1e-12).sqrt().sum() + last.square().sum() / 2
            descended = descended + self.sparsity * size
        return Step(descended, shown, penalty, views.outputs.detach().mean(0).T)

    def _weighted_losses(self, outputs: Tensor, rows: Rows) -> Tensor:
        losses = row_losses(outputs, rows.targets.expand(len(outputs), -1))
        return losses if rows.loss_weights is None else losses * rows.loss_weights


class PricedObjective(EnsembleObjective):
    """Each decision earns its worth if it is right, less the prices on the row's rates.

    The loss is a cross-entropy that weighs each class by what it earns beyond the row's worst. At
    its minimum the model decides for the class that earns the most on average, which is the best
    rule under the constraints that the prices stand for. With no prices it is the usual loss.
    """

    def charge(self, prices: Sequence[np.ndarray], worth: np.ndarray) -> None:
        """``prices`` are (cells, labels, decisions), for each column of the rows' ``priced``."""
        # A last cell of zeros serves the rows whose cell is -1.
        shape = max(map(len, prices)) + 1, self.n_outputs, self.n_outputs
        table = np.zeros((len(prices), *shape), np.float32)
        for own, each in zip(table, prices, strict=True):
            own[: len(each)] = each
        device = self.fairness_weight.device
        if not hasattr(self, "prices"):
            self.prices = torch.zeros(table.shape, device=device)
            self.worth = torch.tensor(worth.ravel(), dtype=torch.float32, device=device)
        self.prices.copy_(torch.from_numpy(table))  # in place, where a captured step reads it

    def _weighted_losses(self, outputs: Tensor, rows: Rows) -> Tensor:
        criteria = torch.arange(len(self.prices), device=outputs.device)
        charged = self.prices[criteria, rows.priced, rows.targets[:, None]].sum(1)
        earned = torch.diag(self.worth)[rows.targets]
        if rows.loss_weights is not None:
            earned = earned * rows.loss_weights[:, None]
        gains = earned - (
            charged if rows.frequencies is None else charged * rows.frequencies[:, None]
        )
        weights = (gains - gains.amin(1, keepdim=True)) / self.worth
        return -(weights.T * outputs.log_softmax(1)).sum(1)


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
