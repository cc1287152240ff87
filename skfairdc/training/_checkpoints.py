"""Checkpoints are marked with the fit that wrote them, so that no other fit resumes them.

Resuming one of other rows would leak them into this fit, as the folds of a search would do.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from skorch import NeuralNet
from skorch.callbacks import Callback, Checkpoint, LoadInitState, TrainEndCheckpoint
from skorch.history import History
from torch import nn

from skfairdc._warnings import warn
from skfairdc.training._objective import Objective
from skfairdc.training._rows import Rows
from skfairdc.training._settings import Settings

_HASHED_ROWS = 64  # whose inputs go into the mark, beside every row's target, group and fold


def unnamed(callbacks: Iterable[Any]) -> list[Any]:
    return [callback[1] if isinstance(callback, tuple) else callback for callback in callbacks]


def loads_a_checkpoint(settings: Settings) -> bool:
    return any(isinstance(callback, LoadInitState) for callback in unnamed(settings.callbacks))


def guarded(
    callbacks: list[Any], module: nn.Module, objective: Objective, rows: Rows, settings: Settings
) -> list[Any]:
    """The ``callbacks``, less any that would load another fit's checkpoint, and one that marks."""
    kinds = Checkpoint | TrainEndCheckpoint | LoadInitState
    if not any(isinstance(callback, kinds) for callback in unnamed(callbacks)):
        return callbacks
    chosen = settings.learning_rate, settings.batch_size, settings.dual_step, objective.first_weight
    shapes = [tuple(each.shape) for each in module.parameters()]
    digest = hashlib.sha256(repr((chosen, shapes, objective)).encode())
    digest.update(rows.inputs[np.linspace(0, len(rows) - 1, _HASHED_ROWS).astype(int)].tobytes())
    for name, part in vars(rows).items():
        if name != "inputs" and part is not None:
            digest.update(part.tobytes())
    mark = digest.hexdigest()
    kept = [each for each in callbacks if not _loads_another_fit(unnamed([each])[0], mark)]
    return [_Mark(mark), *kept]


def _loads_another_fit(callback: Any, mark: str) -> bool:
    if not isinstance(callback, LoadInitState):
        return False
    checkpoint = callback.checkpoint
    if isinstance(checkpoint, TrainEndCheckpoint):
        checkpoint = checkpoint.initialize().checkpoint_
    if checkpoint.f_history_ is None:
        raise ValueError("LoadInitState needs a checkpoint that has a history. Set its f_history.")
    try:
        found = mark_of(History.from_file(checkpoint.f_history_))
    except FileNotFoundError:
        return False
    if found != mark:
        warn(
            f"The checkpoint {checkpoint.f_history_} is of other rows or settings, so this fit "
            "begins afresh. To start from its weights on purpose, pass them in a module."
        )
    return found != mark


def mark_of(history: History) -> str | None:
    batches = history[0]["batches"] if history else []
    return batches[0].get("mark") if batches else None


class _Mark(Callback):
    """It goes with the batches, which a checkpoint saves and ``history_`` does not show."""

    def __init__(self, mark: str) -> None:
        self.mark = mark

    def on_epoch_end(self, net: NeuralNet, **_: Any) -> None:
        net.history[-1]["batches"][0]["mark"] = self.mark
