"""The loss of the task plus λ times the penalty."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss

from skfairdc.nn import Batch, Penalty, Task, forward_with_features
from skfairdc.nn.networks import Ensemble, as_outputs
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
    n_turns = 1  # the kinds of step, which come in turn

    def __init__(
        self,
        penalty: Penalty | None,
        fairness_weight: float,
        n_outputs: int,
        feature_layer: str | None,
    ) -> None:
        super().__init__()
        self.n_outputs, self.feature_layer = n_outputs, feature_layer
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

    def forward(self, module: nn.Module, rows: Rows, turn: int) -> Step:
        with mixed_precision(rows.inputs):
            if self.needs_features:
                outputs, features = forward_with_features(module, rows.inputs, self.feature_layer)
            else:
                outputs, features = module(rows.inputs), None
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
                lambda x: as_outputs(module(x), self.n_outputs),
            )
        )
        # Epochs are compared by their loss, so it must not grow with a λ that dual ascent raises.
        shown = loss.detach() + self.first_weight * penalty.detach()
        return Step(loss + self.fairness_weight * penalty, shown, penalty, outputs)


class EnsembleObjective(Objective):
    """The same for each member, on the rows outside its fold, plus the loss of the group head."""

    def prepare(
        self, module: Any, rows: Rows, generator: torch.Generator, groups: Sequence[Any] = ()
    ) -> None:
        self.n_turns = module.n_members
        self.penalties += [as_penalty(self.penalties[0]) for _ in range(module.n_members - 1)]
        super().prepare(module, rows, generator, groups)

    def _n_features(self, module: Any, rows: Rows) -> int:
        return module.head.weight.shape[-1]

    def forward(self, module: Ensemble, rows: Rows, turn: int) -> Step:  # type: ignore[override]
        with mixed_precision(rows.inputs):
            views, n_members = module.views(rows.inputs), module.n_members
        views = views._replace(outputs=views.outputs.float())
        seen = rows.folds != torch.arange(n_members, device=rows.folds.device)[:, None]
        share = seen * (n_members / max(n_members - 1, 1))
        weights = share if rows.loss_weights is None else share * rows.loss_weights
        loss = _mean(row_losses(views.outputs, rows.targets.expand(n_members, -1)), weights)

        # Members take turns under the penalty: the same pull on average, for the cost of one.
        features = views.features[turn].T if self.needs_features else None
        frequencies = seen[turn] if rows.weights is None else seen[turn] * rows.weights
        penalty = self.penalties[turn](
            as_batch(
                rows,
                views.outputs[turn].T,
                features,
                frequencies,
                lambda x: module.members(x)[0][turn].T,
            )
        )
        descended = loss = loss + self.fairness_weight * penalty
        if module.n_groups and self.training:
            cells = rows.groups + (module.n_groups * rows.targets if module.n_strata > 1 else 0)
            errors = nll_loss(
                views.groups.flatten(1, 2), cells.expand(n_members, -1), reduction="none"
            )
            known = weights if rows.weights is None else weights * (rows.weights > 0)
            descended = loss + _mean(errors, known)
        return Step(n_members * descended, loss, penalty, views.outputs.detach().mean(0).T)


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
