"""Where and how a module runs: the device, and global settings that are changed and put back."""

import copy
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

_SMALL_NETWORK = 1_000_000  # parameters
_CPU = torch.device("cpu")
_global_generators = threading.RLock()


def training_device(device: Any) -> torch.device:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(f'device={device!r} cannot be used ({error}). Try "auto".') from error


@contextmanager
def placed(module: nn.Module, device: Any) -> Iterator[tuple[Any, torch.device]]:
    """A fitted module ready to predict, and its device. A large one is copied to a GPU, if any."""
    wanted = device == "auto" or str(device).startswith("cuda")
    if wanted and not _is_small(module) and torch.cuda.is_available():
        target = training_device(device)
        yield copy.deepcopy(module).to(target), target
    else:
        with threads_for(module):
            yield module, _CPU


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, from which layers draw their weights, and dropout its masks.

    All threads share them, so one thread at a time may be inside.
    """
    gpus = [device.index] if device.type == "cuda" else []
    with _global_generators, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for index in gpus:
            torch.cuda.default_generators[index].manual_seed(seed)
        yield


@contextmanager
def default_modes() -> Iterator[None]:
    """Undo the caller's inference mode and autocast, which would stop or change a fit."""
    plain = (
        torch.autocast("cpu", enabled=False) if torch.is_autocast_enabled("cpu") else nullcontext()
    )
    with torch.inference_mode(False), plain:
        yield


@contextmanager
def on_cpu_with_seed(seed: int) -> Iterator[None]:
    """For another library's training."""
    with seeded(seed, _CPU), default_modes():
        yield


def mixed_precision(inputs: Tensor) -> AbstractContextManager[Any]:
    """bfloat16, for images on a GPU that has it."""
    if not (inputs.is_cuda and inputs.ndim > 2 and torch.cuda.is_bf16_supported(False)):
        return nullcontext()
    # A cast that was cached would be missing from a captured step.
    return torch.autocast("cuda", torch.bfloat16, cache_enabled=False)


@contextmanager
def threads_for(module: nn.Module) -> Iterator[None]:
    """Run a small dense network on one thread: more gain little, and stall on a busy machine."""
    before = torch.get_num_threads()
    if before == 1 or not _is_small(module):
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _is_small(module: nn.Module) -> bool:
    weights = list(module.parameters())
    return sum(w.numel() for w in weights) < _SMALL_NETWORK and all(w.ndim < 4 for w in weights)
