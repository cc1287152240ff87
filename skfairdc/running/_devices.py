"""Which device trains a module, and which predicts with it."""

import copy
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn

from skfairdc.running._runtime import CPU, default_modes, is_small, on_cpu_with_seed

# Beside the modules and not in them, so that a copy is never saved, and goes when its module does.
_kept_copies: WeakKeyDictionary[nn.Module, nn.Module] = WeakKeyDictionary()


def training_device(device: Any, make_module: Callable[[], nn.Module]) -> torch.device:
    """Under "auto" a GPU, if there is one and the module is more than a small dense network."""
    if device == "auto":
        if (device := _available_gpu()) is None:
            return CPU
        with on_cpu_with_seed(0):
            if is_small(make_module()):
                return CPU
    try:
        return _indexed(device)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(f'device={device!r} cannot be used ({error}). Try "auto".') from error


def device_of(module: nn.Module) -> torch.device:
    return next((each.device for each in module.parameters()), CPU)


def placed(module: nn.Module, device: Any) -> nn.Module:
    """Ready to predict: a large ``module`` on the CPU is copied to ``device``, if that is here."""
    target = _prediction_device(module, device)
    return module if target is None else copy.deepcopy(module).to(target)


def kept_placed(module: nn.Module, device: Any) -> nn.Module:
    """The same for a module that no longer changes, which is then copied only once."""
    if (target := _prediction_device(module, device)) is None:
        _kept_copies.pop(module, None)
        return module
    if module not in _kept_copies or device_of(_kept_copies[module]) != target:
        with default_modes():  # or the copy would be of use only in the caller's inference mode
            _kept_copies[module] = placed(module, target)
    return _kept_copies[module]


def _prediction_device(module: nn.Module, device: Any) -> torch.device | None:
    """The GPU to copy it to. A saved model may name one that this machine lacks."""
    if device == "cpu" or device_of(module) != CPU or (gpu := _available_gpu()) is None:
        return None
    wanted = torch.device(gpu if device == "auto" else device)
    is_here = wanted.type == gpu and (wanted.index or 0) < max(torch.cuda.device_count(), 1)
    return _indexed(wanted) if is_here and not is_small(module) else None


def _available_gpu() -> str | None:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def _indexed(device: Any) -> torch.device:
    """As a tensor on it would name it: "cuda" is "cuda:0"."""
    return torch.empty(0, device=device).device
