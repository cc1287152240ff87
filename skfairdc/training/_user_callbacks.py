"""What lets a user's callbacks work as they do in skorch."""

import copy
import re
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatch
from typing import Any, NamedTuple

from skorch.callbacks import Checkpoint, EarlyStopping, ParamMapper
from skorch.history import History
from torch import nn

from skfairdc.nn.networks import Copies, Ensemble

_SCORES = re.compile(r"parametrizations\.weight\.(0\.scores|original)$")


class OwnNames(NamedTuple):
    """A pattern that also matches a parameter's name in the module that the user knows.

    In training, that module may be one of an ensemble's members, and its weights may be masked.
    """

    pattern: str | Callable[[str], bool]
    prefix: str

    @classmethod
    def of(cls, patterns: Any, module: nn.Module) -> list[OwnNames]:
        is_copied = isinstance(module, Ensemble) and isinstance(module.members, Copies)
        prefix = r"^members\." + r"\d+\." * is_copied if isinstance(module, Ensemble) else "^"
        listed = patterns if isinstance(patterns, list | tuple) else [patterns]
        return [cls(pattern, prefix) for pattern in listed]

    def __call__(self, name: str) -> bool:
        pattern, unmasked = self.pattern, _SCORES.sub("weight", name)
        names = name, unmasked, re.sub(self.prefix, "", unmasked)
        return any(pattern(each) if callable(pattern) else fnmatch(each, pattern) for each in names)


def copies_of(callbacks: Sequence[Any], module: nn.Module, is_validated: bool) -> list[Any]:
    """skorch changes its callbacks, so each stage of training gets its own."""
    copies = copy.deepcopy(list(callbacks))
    for callback in unnamed(copies):
        if not is_validated and str(getattr(callback, "monitor", "")).startswith("valid_"):
            raise ValueError(
                f"callbacks has a {type(callback).__name__} that monitors {callback.monitor!r}. "
                "Pass X_val and y_val to fit, or monitor the training loss."
            )
        if isinstance(callback, ParamMapper):
            callback.patterns = OwnNames.of(callback.patterns, module)
    return copies


def unnamed(callbacks: Iterable[Any]) -> list[Any]:
    return [callback[1] if isinstance(callback, tuple) else callback for callback in callbacks]


@contextmanager
def presses_of_ctrl_c() -> Iterator[list[int]]:
    """They are noted, since a callback that ends a training raises a KeyboardInterrupt too."""
    presses: list[int] = []
    handler: Any = signal.getsignal(signal.SIGINT)

    def note(number: int, frame: Any) -> None:
        presses.append(number)
        handler(number, frame)

    with ExitStack() as stack:
        if callable(handler) and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, handler)
            signal.signal(signal.SIGINT, note)
        yield presses


def kept_epoch(callbacks: list[Any], history: History) -> dict[str, Any] | None:
    """The epoch whose weights a callback put back when training ended, if one did."""
    for callback in reversed(callbacks):
        if isinstance(callback, EarlyStopping) and callback.load_best and callback.best_epoch_:
            return history[callback.best_epoch_ - 1]
        if isinstance(callback, Checkpoint) and callback.load_best and callback.monitor:
            return history[-1]  # since it puts the history back too
    return None
