"""Global settings, changed for a while and put back."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController
from torch import nn

_SMALL_NETWORK = 1_000_000  # parameters


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generator, from which a user's layers draw their weights and dropout."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


@contextmanager
def serial_numpy() -> Iterator[None]:
    """numpy's products here are small, and on a busy machine its threads make them far slower."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def threads_for(module: nn.Module) -> Iterator[None]:
    """Run a small dense network on one thread: more gain little, and stall on a busy machine."""
    weights = list(module.parameters())
    small = sum(w.numel() for w in weights) < _SMALL_NETWORK and all(w.ndim < 4 for w in weights)
    before = torch.get_num_threads()
    if before == 1 or not small:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
