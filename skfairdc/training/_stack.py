"""Networks that differ only in their penalty's weight and their rows, trained as one."""

from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import Callback
from torch import Tensor, nn

from skfairdc.nn import Penalty
from skfairdc.training._objective import Objective, Step, as_batch, row_losses
from skfairdc.training._rows import Rows


class StackObjective(Objective):
    """The sum of the members' objectives. Member m has ``weights[m]``, and skips ``folds[m]``."""

    weights: Tensor
    folds: Tensor
    sums: Tensor

    def __init__(self, penalty: Penalty, weights: Tensor, folds: Tensor, n_outputs: int) -> None:
        super().__init__(penalty, 1, n_outputs, None)
        self.register_buffer("weights", weights)
        self.register_buffer("folds", folds)
        # Of each member's rows, loss and penalty in this epoch: for validation, then training.
        self.register_buffer("sums", torch.zeros(2, 3, len(weights)))

    def forward(self, module: nn.Module, rows: Rows, kind: int) -> Step:
        outputs = module(rows.inputs)[0]
        seen = (rows.folds != self.folds[:, None]).float()
        costs = seen if rows.loss_weights is None else seen * rows.loss_weights
        errors = row_losses(outputs, rows.targets.expand(len(outputs), -1))

        def penalise(outputs: Tensor, frequencies: Tensor) -> Tensor:
            return self.penalties[0](as_batch(rows, outputs.T, None, frequencies))

        frequencies = seen if rows.weights is None else seen * rows.weights
        penalties = torch.vmap(penalise)(outputs, frequencies)
        losses = (errors * costs).sum(1) / seen.sum(1).clamp(min=1) + self.weights * penalties
        figures = torch.stack([torch.ones_like(losses), losses, penalties]).detach()
        self.sums[int(self.training)] += len(rows) * figures
        return Step(losses.sum(), losses.mean(), None, outputs[0].T)


class MemberHistories(Callback):
    """Record ``members``: for each, what an epoch of its own fit would show."""

    def on_epoch_end(self, net: NeuralNet, **_: Any) -> None:
        sums = net.criterion_.sums
        (valid_loss, _), (loss, penalty) = (sums[:, 1:] / sums[:, :1]).tolist()
        columns = {"train_loss": loss, "penalty": penalty}
        if "valid_loss" in net.history[-1]:
            columns["valid_loss"] = valid_loss
        members = zip(*columns.values(), strict=True)
        net.history.record("members", [dict(zip(columns, row, strict=True)) for row in members])
        sums.zero_()
