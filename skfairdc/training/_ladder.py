"""What "auto" stands for in the built-in network: a ladder from a linear model to a deep one.

A fit begins on one rung. If that network memorises it steps down, and if it was still learning it
steps up, for as long as the loss on held-out rows falls. Most tables need no step.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from skfairdc.steering import Fitted, Labelled
from skfairdc.training._objective import LossTarget


class Rung(NamedTuple):
    """A network, and how it is trained.

    Attributes
    ----------
    hidden : tuple of int
    steps, most_epochs : int
        A table that is too small for these steps in these epochs takes fewer, and longer ones.
    learning_rate : float
    lasso, ridge : float
        Prices on each input that the first layer reads, and on the last layer's weights.
    batches : int
        Into which a small table is cut.
    penalised_rate : float
        The share of ``learning_rate`` that the penalty gets. A small table's steps are not made
        longer for it, since they would swing its gap past 0.
    """

    hidden: tuple[int, ...]
    steps: int
    most_epochs: int
    learning_rate: float
    lasso: float = 0.0
    ridge: float = 0.0
    batches: int = 8
    penalised_rate: float = 0.2


# The rungs and the thresholds were chosen on the unstarred tables of benchmarks/network.py.
USUAL = Rung((32,), 250, 8, 0.02, penalised_rate=0.5)
LADDER = [
    Rung((), 150, 12, 0.2, lasso=0.005, ridge=0.2),
    Rung((32,), 150, 10, 0.005, lasso=0.1, ridge=0.1, penalised_rate=0.5),
    USUAL,
    Rung((64, 32), 1000, 32, 0.02, lasso=0.15, ridge=0.15),
    Rung((64, 32), 3000, 100, 0.02, lasso=0.07, ridge=0.07),
]
BRIEF = Rung((32,), 120, 5, 0.03)  # enough to infer groups
# Where there is nothing to choose: for a module, a ticket, or a size and a length that are given.
UNHURRIED = Rung((32,), 250, 100, 0.02, batches=16, penalised_rate=0.5)
_ROWS_AN_INPUT = 3  # with fewer, the usual network is sure to memorise, and slow to show it
_MEMORISES = 0.8  # the loss on the training rows, as a share of that on the others
_STILL_LEARNING = 0.2  # the late fall in the loss, as a share of what is left or of the whole fall
_ONLY_BEGUN = 0.95  # of a constant's loss. Above it, a fine pattern may not have begun to show
_WORTH_A_STEP = 0.99  # of the held-out loss


class Losses(NamedTuple):
    """A rung's: held out at the end, in training halfway and at the end, and of a constant."""

    held_out: float
    halfway: float
    last: float
    constant: float

    @classmethod
    def of(cls, fitted: Fitted, measured: Labelled) -> Losses:
        outputs = torch.from_numpy(fitted.scores.out_of_fold(fitted.scores.outputs))
        costs = np.ones(outputs.shape[1]) if measured.costs is None else measured.costs[fitted.rows]
        shares = torch.tensor(costs / costs.sum(), dtype=torch.float32)
        target = LossTarget.of_task(
            torch.tensor(measured.targets[fitted.rows]), shares, len(outputs)
        )
        # The best constant: a standardised quantity's mean of 0, or the shares of the classes.
        constant = 0.0 if target.is_quantity else target.values.sum(1, True).clip(1e-12).log()
        held_out, of_constant = (target.loss(x).item() for x in (outputs, 0 * outputs + constant))
        history = fitted.model.history
        steps = [b["train_loss"] for each in history for b in each["batches"] if "train_loss" in b]
        halfway = np.mean(steps[len(steps) // 3 : len(steps) - len(steps) // 3])
        return cls(held_out, float(halfway), history[-1]["train_loss"], of_constant)

    @property
    def direction(self) -> int:
        if self.last < _MEMORISES * self.held_out:
            return -1
        scale = min(self.held_out, _ONLY_BEGUN * self.constant - self.held_out)
        return int(self.halfway - self.held_out > _STILL_LEARNING * scale)


def climb(rungs: list[Rung], shape: tuple[int, ...], attempt: Callable[[Rung], Losses]) -> Rung:
    """The best of some of the ladder's ``rungs`` that are tried, for inputs of this ``shape``."""
    if len(rungs) == 1:
        return rungs[0]
    losses = cache(attempt)
    place = 0 if shape[0] < _ROWS_AN_INPUT * shape[1] else rungs.index(USUAL)

    def exists(step: int) -> bool:
        return step != 0 and 0 <= place + step < len(rungs)

    def gains(step: int) -> bool:
        return losses(rungs[place + step]).held_out < _WORTH_A_STEP * losses(rungs[place]).held_out

    step = losses(rungs[place]).direction
    if exists(step) and not gains(step):
        step = -step  # a network may memorise its rows, and yet be too small for the signal
    while exists(step) and gains(step):
        place += step
        if losses(rungs[place]).direction != step:
            break
    return rungs[place]
