"""The skorch net that runs one stage of training, and is thrown away after it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from skorch import NeuralNet
from skorch.callbacks import LRScheduler
from skorch.history import History
from torch import Tensor, nn

from skfairdc.nn.masks import is_masked, plain_copy
from skfairdc.running import threads_for
from skfairdc.training._callbacks import Divergence, DualAscent, Opponent, Progress
from skfairdc.training._objective import BaseObjective
from skfairdc.training._rows import Batches, Rows
from skfairdc.training._settings import Adam, Settings
from skfairdc.training._user_callbacks import (
    copies_of,
    kept_epoch,
    presses_of_ctrl_c,
    unnamed,
)


@contextmanager
def training(
    module: nn.Module,
    criterion: BaseObjective,
    batches: Batches,
    validation: Batches | None,
    settings: Settings,
    steps: range,
) -> Iterator[Net]:
    """A net for these ``steps`` of a fit. It leaves ``module`` on the CPU, ready to predict."""
    device = settings.device
    theirs = copies_of(settings.callbacks, module, validation is not None)
    ours = [Divergence(), DualAscent(settings.dual_step)]
    if any(each.requires_grad for each in criterion.parameters()):
        ours.append(Opponent())
    if settings.verbose:
        ours.append(Progress(len(steps)))
    if device.type == "mps":
        criterion.float()  # it has no float64
    net = (Regressor if criterion.n_outputs == 1 else Classifier)(
        module.to(device),
        criterion,
        optimizer=settings.optimizer,
        lr=settings.learning_rate,
        max_epochs=settings.epochs,
        batch_size=settings.batch_size,
        train_split=None,
        predict_nonlinearity=None,
        callbacks=[*ours, *theirs],
        device=device,
        verbose=settings.verbose > 1,
    ).initialize()
    is_scheduled = any(isinstance(each, LRScheduler) for each in unnamed(theirs))
    net.schedule_, net.is_watched_ = None if is_scheduled else settings.schedule, bool(theirs)
    net.batches_, net.validation_, net.steps_, net.step_ = batches, validation, steps, steps.start
    with ExitStack() as stack:
        stack.enter_context(threads_for(module))
        stack.enter_context(torch.enable_grad())
        net.presses_ = stack.enter_context(presses_of_ctrl_c())
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        yield net
    # The net refers to itself, so until it is collected it would hold the rows.
    net.batches_ = net.validation_ = None
    module.zero_grad()
    module.cpu().eval()


def summary(epochs: Iterable[dict[str, Any]]) -> History:
    """As an estimator keeps them: numbered from 1, and without their batches."""
    return History(
        {key: value for key, value in epoch.items() if key != "batches"} | {"epoch": number}
        for number, epoch in enumerate(epochs, 1)
    )


class _Stop(Exception):
    """A callback has ended the training."""


class Net(NeuralNet):
    """Its batches are ``Rows``, and it counts steps, so that a stage may end within an epoch."""

    batches_: Any
    validation_: Any
    steps_: range
    step_: int

    def begin(self, earlier: list[Any]) -> None:
        """Callbacks begin afresh, and so know no best score of the ``earlier`` stages' epochs."""
        self.notify("on_train_begin", X=self.batches_.rows, y=self.batches_.rows.targets)
        self.history[:0] = earlier

    def run(self) -> None:
        with suppress(_Stop):
            while self.step_ < self.steps_.stop:
                self._run_epoch()
        if self.history and not self.history[-1]["batches"]:
            self.history.pop()  # a callback stopped it before it began
        self.notify("on_train_end", X=self.batches_.rows, y=self.batches_.rows.targets)
        if kept := kept_epoch([callback for _, callback in self.callbacks_], self.history):
            self.criterion_.fairness_weight.fill_(kept["fairness_weight"])

    def notify(self, method_name: str, **arguments: Any) -> None:
        try:
            super().notify(method_name, **arguments)
        except KeyboardInterrupt as interrupt:
            raise interrupt if self.presses_ else _Stop from None

    def _run_epoch(self) -> None:
        epoch, skipped = divmod(self.step_, len(self.batches_))
        if skipped:
            self.history.pop()  # an epoch that two stages share is listed once
        self.module_.train()
        self.criterion_.train()
        self.notify("on_epoch_begin", **self._datasets())
        with closing(self.batches_.of_epoch(epoch, skipped)) as batches:
            for rows in islice(batches, self.steps_.stop - self.step_):
                if self.schedule_ is not None:
                    factor = self.schedule_(self.steps_.index(self.step_) / len(self.steps_))
                    for group in self.optimizer_.param_groups:
                        group["lr"] = self.lr * factor
                self.step_ += 1
                self._run_batch(rows, "train")
        if self.validation_ is not None:
            with closing(self.validation_.of_epoch(0)) as batches:
                for rows in batches:
                    self._run_batch(rows, "valid")
        # Only now are numbers read from the device, since each read makes it wait.
        for name in ("train_loss", "valid_loss", "penalty"):
            if records := [each for each in self.history[-1]["batches"] if name in each]:
                values = torch.stack([each[name] for each in records]).tolist()
                for record, value in zip(records, values, strict=True):
                    record[name] = value
                if name != "penalty":
                    self.history.record(name.replace("loss", "batch_count"), len(records))
        self.notify("on_epoch_end", **self._datasets())

    def _run_batch(self, rows: Rows, kind: str) -> None:
        batch, is_training = (rows, rows.targets), kind == "train"
        self.notify("on_batch_begin", batch=batch, training=is_training)
        step = self.train_step(batch) if is_training else self.validation_step(batch)
        record = self.history[-1]["batches"][-1]
        record.update({f"{kind}_loss": step["loss"], f"{kind}_batch_size": len(rows)})
        if is_training and "penalty" in step:
            record["penalty"] = step["penalty"]
        self.notify("on_batch_end", batch=batch, training=is_training, **step)

    def _datasets(self) -> dict[str, Any]:
        validation = self.validation_ and self.validation_.rows
        return {"dataset_train": self.batches_.rows, "dataset_valid": validation}

    def train_step(self, batch: tuple[Rows, Tensor], **_: Any) -> dict[str, Tensor]:
        """skorch's, without the closure and the hooks, if no user's code could miss them."""
        if self.is_watched_ or not isinstance(self.optimizer_, Adam):
            return super().train_step(batch)
        self.optimizer_.zero_grad()
        step = self.criterion_(self.module_, batch[0], self.step_)
        parameters = self.learnable_
        self.notify("on_grad_computed", named_parameters=parameters, batch=batch, training=True)
        self.optimizer_.update()
        return step

    def train_step_single(self, batch: tuple[Rows, Tensor], **_: Any) -> dict[str, Tensor]:
        return self.criterion_(self.module_, batch[0], self.step_)

    @torch.no_grad()
    def validation_step(self, batch: tuple[Rows, Tensor], **_: Any) -> dict[str, Tensor]:
        return self.criterion_.eval()(self.module_.eval(), batch[0], 0)

    def forward_iter(
        self, X: Rows, training: bool = False, device: Any = "cpu"
    ) -> Iterator[Tensor]:
        """For scoring callbacks that keep no cache, on all the rows or on one batch of them."""
        batches: Any = [X]
        was_training = self.module_.training
        if X in self._datasets().values():
            batches = Batches(X, np.arange(len(X)), self.batch_size, self.batches_.feed).of_epoch(0)
        for rows in batches:
            yield self.validation_step((rows, rows.targets))["y_pred"].to(device)
        self.module_.train(was_training)
        self.criterion_.train(was_training)

    def get_all_learnable_params(self) -> Iterator[tuple[str, nn.Parameter]]:
        # A penalty's own parameters are not for this optimiser to minimise.
        return iter(self.learnable_)

    def initialize_module(self) -> Net:
        super().initialize_module()
        # A callback may unfreeze a dense module's parameters, but not a ticket's weights.
        frozen_for_good = is_masked(self.module_)
        self.learnable_ = [
            (name, parameter)
            for name, parameter in self.module_.named_parameters()
            if parameter.requires_grad or not frozen_for_good
        ]
        return self

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        # The log lays out its table even when it prints none.
        callbacks = super().get_default_callbacks()
        return [named for named in callbacks if self.verbose or named[0] != "print_log"]

    def __getstate__(self) -> dict[str, Any]:
        """For a checkpoint that pickles the net. torch cannot pickle a masked layer."""
        net: Any = object.__new__(type(self))
        module, criterion = self.module_, self.criterion_
        vars(net).update(vars(self), batches_=None, validation_=None)
        for name, part in (("module", plain_copy(module)), ("criterion", plain_copy(criterion))):
            vars(net).update({name: part, f"{name}_": part})
        return NeuralNet.__getstate__(net)


class Classifier(ClassifierMixin, Net):
    """What scoring callbacks ask of a classifier, in class codes."""

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(self.criterion_.n_outputs)

    def predict_proba(self, X: Rows) -> np.ndarray:
        return softmax(super().predict_proba(X), axis=1)

    def predict(self, X: Rows) -> np.ndarray:
        return self.predict_proba(X).argmax(1)


class Regressor(RegressorMixin, Net):
    """What scoring callbacks ask of a regressor, in the standardised target."""

    def predict(self, X: Rows) -> np.ndarray:
        return self.predict_proba(X)[:, 0]
