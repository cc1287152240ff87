"""How a module is trained: the optimiser, its schedule and the rest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import optim

_WARM_UP = 0.25


def _one_cycle(progress: float) -> float:
    if progress < _WARM_UP:
        return 0.04 + 0.96 * progress / _WARM_UP
    return 0.5 + 0.5 * math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))


def _step(progress: float) -> float:
    """The paper's: a tenth from epoch 15 of 40, and a hundredth from epoch 30."""
    return 0.1 ** ((progress >= 15 / 40) + (progress >= 30 / 40))


def _constant(progress: float) -> float:
    return 1.0


# From the share of training done, to a factor on the learning rate.
SCHEDULES = {"one_cycle": _one_cycle, "step": _step, "constant": _constant, None: _constant}


@dataclass(frozen=True, kw_only=True)
class Settings:
    epochs: int
    batch_size: int
    learning_rate: float
    optimizer: Callable[..., optim.Optimizer]
    schedule: Callable[[float], float]
    device: torch.device
    verbose: int
    is_elementwise: bool = False  # whether the optimiser takes weights in any layout
    dual_step: float = 0.0
    lasso: float = 0.0
    ridge: float = 0.0
    feature_layer: str | None = None
    callbacks: Sequence[Any] = ()
