"""torch's fused optimisers, without their guards against a compiler that is never used here.

The guards import it, which would add over a second to the first fit of each process.
"""

from collections.abc import Callable
from functools import partial
from inspect import unwrap
from typing import Any

import torch
from torch import optim


class _Unguarded(optim.Optimizer):
    add_param_group = unwrap(optim.Optimizer.add_param_group)
    zero_grad = unwrap(optim.Optimizer.zero_grad)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        return unwrap(super().step.__func__)(self, closure)  # type: ignore[attr-defined]


class AdamW(_Unguarded, optim.AdamW):
    pass


class Adam(_Unguarded, optim.Adam):
    pass


class SGD(_Unguarded, optim.SGD):
    pass


OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adamw": partial(AdamW, fused=True),
    "adam": partial(Adam, fused=True),
    "sgd": partial(SGD, momentum=0.9, fused=True),
}
