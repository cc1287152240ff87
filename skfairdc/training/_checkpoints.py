"""Taking a fit up where it was cut off, from skorch's checkpoints.

A checkpoint is marked with the fit that wrote it. Resuming one of other rows would leak them into
this fit, as the folds of a search would do. It holds only the stage that was running, so the
results of earlier stages are saved beside it until the fit ends.
"""

import copy
import hashlib
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from skorch.callbacks import Callback, Checkpoint, LoadInitState, TrainEndCheckpoint
from skorch.history import History

from skfairdc._warnings import warn
from skfairdc.training._configuration import Configuration
from skfairdc.training._net import Net
from skfairdc.training._rows import Rows
from skfairdc.training._user_callbacks import unnamed

_HASHED_ROWS = 64  # whose inputs go into the mark, beside every row's target, group and fold


class Checkpoints:
    """Those among a fit's callbacks. ``others`` is the callbacks with no ``LoadInitState``."""

    def __init__(self, configuration: Configuration, rows: Rows | None = None) -> None:
        callbacks = configuration.callbacks or []
        plain = unnamed(callbacks)
        pairs = zip(callbacks, plain, strict=True)
        self.others = [each for each, own in pairs if not isinstance(own, LoadInitState)]
        self._loader: Any = next((c for c in plain if isinstance(c, LoadInitState)), None)
        self.source = self._loader and _writer(self._loader.checkpoint)
        if self.source and self.source.f_history_ is None:
            raise ValueError("LoadInitState needs a checkpoint with a history. Set its f_history.")
        writers = [_writer(c) for c in plain if isinstance(c, Checkpoint | TrainEndCheckpoint)]
        self._histories = [each.f_history_ for each in writers if each.f_history_]
        self._results: list[str] = []
        self._note = _Note("", "", 0)
        if rows is not None and (self.source or self._histories):
            self._note.fit = _mark(rows, configuration)
        if self.source:
            _check_resumable(configuration)

    def begin(self, net: Net, stage: str, earlier: list[Any]) -> bool:
        """Begin a stage, or take it up where it stopped. False if it was finished already."""
        self._note.stage = stage
        if self._histories:
            net.callbacks_.insert(0, ("note", self._note))
        if self.source and all(map(Path.exists, files := self._files(self.source.f_history_))):
            net.load_params(f_params=files[0], f_history=str(files[1]))
            return False
        if note := self._saved_note(is_first=not earlier):
            load = partial(net.load_params, use_safetensors=self._loader.use_safetensors)
            if note["stage"] == stage and note["step"] < net.steps_.stop:
                load(checkpoint=self.source)
                net.step_, earlier = note["step"], net.history[: note["earlier"]]
                del net.history[: note["earlier"]]
            elif not earlier:  # it is of a finished fit, from which this one carries on
                source: Any = copy.copy(self.source)
                if note["stage"] != stage:
                    source.f_optimizer = source.f_criterion = None
                load(checkpoint=source)
                earlier, net.history = list(net.history), History()
        self._note.earlier = len(earlier)
        net.begin(earlier)
        return True

    def end(self, net: Net, is_needed_later: bool) -> None:
        if self._histories and _note_of(net.history).get("fit") != self._note.fit:
            raise ValueError("Another fit overwrote this checkpoint. Give each its own dirname.")
        for history in self._histories if is_needed_later else ():
            weights, epochs = self._files(history)
            net.save_params(f_params=weights, f_history=str(epochs))

    def remove_results(self) -> None:
        while self._results:
            Path(self._results.pop()).unlink(missing_ok=True)

    def _files(self, history: str) -> list[Path]:
        """For the weights and the history that this stage ends with."""
        names = [f"{history}.{self._note.fit}.{self._note.stage}.{end}" for end in ("pt", "json")]
        self._results += names
        return [*map(Path, names)]

    def _saved_note(self, is_first: bool) -> dict[str, Any]:
        if not (self.source and Path(self.source.f_history_).exists()):
            return {}
        note = _note_of(History.from_file(self.source.f_history_))
        if note.get("fit") == self._note.fit:
            return note
        if is_first:
            warn(
                f"The checkpoint {self.source.f_history_} is of other rows or settings, so this "
                "fit begins afresh. To start from its weights on purpose, pass them in a module."
            )
        return {}


class _Note(Callback):
    """It goes with the batches, which a checkpoint saves and ``history_`` does not show."""

    def __init__(self, fit: str, stage: str, earlier: int) -> None:
        self.fit, self.stage, self.earlier = fit, stage, earlier

    def on_epoch_end(self, net: Net, **_: Any) -> None:
        net.history[-1]["batches"][0]["note"] = vars(self) | {"step": net.step_}


def _note_of(history: History) -> dict[str, Any]:
    batches = history[-1]["batches"] if history else []
    return batches[0].get("note", {}) if batches else {}


def _writer(checkpoint: Any) -> Any:
    is_at_end = isinstance(checkpoint, TrainEndCheckpoint)
    return copy.copy(checkpoint).initialize().checkpoint_ if is_at_end else checkpoint


def _check_resumable(configuration: Configuration) -> None:
    if configuration.ticket and configuration.ticket.variant not in ("scratch", "random"):
        raise ValueError("LoadInitState cannot resume a ticket's variant that trains twice.")
    if configuration.fairness_weight == "auto" and configuration.random_state is None:
        raise ValueError('Under "auto", LoadInitState needs a random_state to deal the same folds.')


def _mark(rows: Rows, configuration: Configuration) -> str:
    """Of the rows, and of all settings but those that may change when a fit is taken up again."""
    free = ("callbacks", "max_epochs", "verbose", "device", "random_state")
    settings = [value for name, value in vars(configuration).items() if name not in free]
    # A function or an object is shown with its address, which differs in the next process.
    digest = hashlib.sha256(re.sub(r" at 0x\w+", "", repr(settings)).encode())
    digest.update(rows.inputs[np.linspace(0, len(rows) - 1, _HASHED_ROWS).astype(int)].tobytes())
    for name, part in vars(rows).items():
        if name != "inputs" and part is not None:
            digest.update(part.tobytes())
    return digest.hexdigest()[:16]
