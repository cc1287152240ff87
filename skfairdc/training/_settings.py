"""How a module is trained: the optimiser, its schedule and the rest."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import optim
from torch.optim.adam import adam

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


class Adam(optim.Optimizer):
    """torch's fused Adam step, with the state that ``torch.optim.Adam`` would keep.

    Making one of torch's own optimisers imports its compiler, which is never used here and would
    add over a second to the first fit of each process. So would the two methods overridden below.
    """

    def __init__(self, params: Iterable[Any], lr: float, **options: Any) -> None:
        usual = {"betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0, "maximize": False}
        usual |= {"decoupled_weight_decay": False, "fused": True, "amsgrad": False}
        super().__init__(params, {"lr": lr} | usual | options)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.param_groups.append(self.defaults | param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def step(self, closure: Any = None) -> Any:
        loss = None if closure is None else closure()
        self.update()
        return loss

    def update(self) -> None:
        """The step without the hooks and the profiling that torch wraps around it."""
        for group in self.param_groups:
            moving = [each for each in group["params"] if each.grad is not None]
            states = [self._state_of(each) for each in moving]
            tensors = [
                _in_memory_order(each.data, each.grad, state["exp_avg"], state["exp_avg_sq"])
                for each, state in zip(moving, states, strict=True)
            ]
            lists: Any = [[each[place] for each in tensors] for place in range(4)]
            options = {name: group[name] for name in _OPTIONS}
            options["beta1"], options["beta2"] = group["betas"]
            steps = [each["step"] for each in states]
            adam(lists[0], lists[1], lists[2], lists[3], [], steps, **options)

    def _state_of(self, parameter: torch.Tensor) -> dict[str, torch.Tensor]:
        if not (state := self.state[parameter]):
            state |= {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            state["step"] = parameter.new_zeros((), dtype=torch.float32)
        return state


def _in_memory_order(*tensors: torch.Tensor) -> Any:
    """Flat views of tensors that are laid out alike. The fused step would copy transposed ones."""
    if tensors[0].is_contiguous() or len({each.stride() for each in tensors}) > 1:
        return tensors
    return [each.as_strided((each.numel(),), (1,)) for each in tensors]


_OPTIONS = "lr", "eps", "weight_decay", "maximize", "decoupled_weight_decay", "fused", "amsgrad"
OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adamw": partial(Adam, weight_decay=0.01, decoupled_weight_decay=True),
    "adam": Adam,
    "sgd": partial(optim.SGD, momentum=0.9, fused=True),
}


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
    penalised_rate: float = 1.0  # as a share of the learning rate
    dual_step: float = 0.0
    lasso: float = 0.0
    ridge: float = 0.0
    feature_layer: str | None = None
    callbacks: Sequence[Any] = ()
