"""One BLAS thread while a fit runs."""

import threading
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


class _SerialNumpy:
    """The limit is the whole process's, so the first thread in sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.inside, self.limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.inside:
                self.limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self.inside += 1

    def __exit__(self, *_: Any) -> None:
        with self.lock:
            self.inside -= 1
            if not self.inside:
                self.limit.close()


_serial_numpy = _SerialNumpy()


def serial_numpy() -> AbstractContextManager[None]:
    """numpy's products here are small, and on a busy machine its threads make them far slower."""
    return _serial_numpy
