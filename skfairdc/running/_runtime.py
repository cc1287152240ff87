"""How a module runs: global settings that are changed and put back."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

LARGE_NETWORK = 1_000_000  # parameters
CPU = torch.device("cpu")
_global_generators = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, from which layers draw their weights, and dropout its masks.

    All threads share them, so one thread at a time may be inside.
    """
    gpus = [device.index] if device.type in ("cuda", "mps") else []
    forked = torch.random.fork_rng(gpus, device_type="mps" if device.type == "mps" else "cuda")
    with _global_generators, forked, _repeatable_convolutions():
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        yield


@contextmanager
def _repeatable_convolutions() -> Iterator[None]:
    """cuDNN would choose its kernels by timing them, and some of them sum in no fixed order."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


@contextmanager
def default_modes() -> Iterator[None]:
    """Undo the caller's inference mode and autocast, which would stop or change a fit."""
    with torch.inference_mode(False), ExitStack() as plain:
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            plain.enter_context(torch.autocast(kind, enabled=False))
        yield


@contextmanager
def on_cpu_with_seed(seed: int) -> Iterator[None]:
    """For another library's training."""
    with seeded(seed, CPU), default_modes():
        yield


def mixed_precision(inputs: Tensor) -> AbstractContextManager[Any]:
    """bfloat16, for images on a GPU that has it."""
    if not (inputs.is_cuda and inputs.ndim > 2 and torch.cuda.is_bf16_supported(False)):
        return nullcontext()
    return torch.autocast("cuda", torch.bfloat16)


@contextmanager
def threads_for(module: nn.Module) -> Iterator[None]:
    """Run a small dense network on one thread: more gain little, and stall on a busy machine."""
    before = torch.get_num_threads()
    if before == 1 or not is_small(module):
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def is_small(module: nn.Module) -> bool:
    weights = list(module.parameters())
    return sum(w.numel() for w in weights) < LARGE_NETWORK and all(w.ndim < 4 for w in weights)
