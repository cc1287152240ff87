"""The skorch net that runs a fit, and is thrown away after it."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, LRScheduler
from skorch.history import History
from torch import Tensor, nn

from skfairdc.training._callbacks import Divergence, DualAscent, Opponent, Progress, Schedule
from skfairdc.training._objective import Objective
from skfairdc.training._recipe import Recipe
from skfairdc.training._rows import Batches, Rows
from skfairdc.training._runtime import threads_for


def train(
    module: nn.Module, objective: Objective, rows: Rows, validation: Rows | None, recipe: Recipe
) -> History:
    """Train ``module`` in place, and leave it on the CPU, ready to predict."""
    net = (Regressor if objective.n_outputs == 1 else Classifier)(
        module,
        objective,
        optimizer=recipe.optimizer,
        lr=recipe.learning_rate,
        max_epochs=recipe.max_epochs,
        batch_size=recipe.batch_size,
        iterator_train=Batches,
        iterator_train__device=recipe.device,
        iterator_train__rng=np.random.default_rng(recipe.seed),
        iterator_valid=Batches,
        iterator_valid__device=recipe.device,
        train_split=None,
        predict_nonlinearity=None,
        callbacks=_callbacks(recipe, objective, len(rows), validation is not None),
        device=recipe.device,
        verbose=recipe.verbose > 1,
    )
    with threads_for(module), torch.enable_grad():
        net.run(rows, validation)
    module.zero_grad()
    module.cpu().eval()
    return History(
        {key: value for key, value in epoch.items() if key != "batches"} for epoch in net.history
    )


def _callbacks(recipe: Recipe, objective: Objective, n_rows: int, validated: bool) -> list[Any]:
    theirs = copy.deepcopy(list(recipe.callbacks))
    unnamed = [callback[1] if isinstance(callback, tuple) else callback for callback in theirs]
    for callback in unnamed:
        if not validated and str(getattr(callback, "monitor", "")).startswith("valid_"):
            raise ValueError(
                f"callbacks has a {type(callback).__name__} that monitors {callback.monitor!r}. "
                "Pass X_val and y_val to fit, or monitor the training loss."
            )
    ours = [Divergence(), DualAscent(recipe.dual_step)]
    if not any(isinstance(callback, LRScheduler) for callback in unnamed):
        ours.append(Schedule(recipe.schedule, recipe.steps(n_rows)))
    if any(each.requires_grad for each in objective.parameters()):
        ours.append(Opponent())
    if recipe.verbose:
        ours.append(Progress(recipe.steps(n_rows)))
    return ours + theirs


class Net(NeuralNet):
    """A net whose batches are ``Rows`` and whose criterion is an ``Objective``."""

    def run(self, rows: Rows, validation: Rows | None) -> None:
        """skorch's ``fit``, except that Ctrl-C is not taken for the end of training."""
        self.initialize()
        self.notify("on_train_begin", X=rows, y=rows.targets)
        try:
            self.fit_loop((rows, validation))
        except KeyboardInterrupt:
            stoppers = [each for _, each in self.callbacks_ if isinstance(each, EarlyStopping)]
            if not any(stopper.misses_ == stopper.patience for stopper in stoppers):
                raise
        self.notify("on_train_end", X=rows, y=rows.targets)

    def get_split_datasets(
        self, X: tuple[Rows, Rows | None], y: None = None
    ) -> tuple[Rows, Rows | None]:
        return X

    def get_all_learnable_params(self) -> Iterator[tuple[str, nn.Parameter]]:
        # A penalty's own parameters are not for this optimiser to minimise.
        return (named for named in self.module_.named_parameters() if named[1].requires_grad)

    def on_epoch_begin(self, net: NeuralNet, **arguments: Any) -> None:
        super().on_epoch_begin(net, **arguments)
        self.module_.train()
        self.criterion_.train()

    def train_step_single(self, batch: tuple[Rows, Tensor], **_: Any) -> dict[str, Tensor]:
        step = self.criterion_(self.module_, batch[0])
        step.descended.backward()
        if step.penalty is not None:
            self.history.record_batch("penalty", step.penalty.item())
        return {"loss": step.loss, "y_pred": step.outputs.detach()}

    @torch.no_grad()
    def validation_step(self, batch: tuple[Rows, Tensor], **_: Any) -> dict[str, Tensor]:
        step = self.criterion_.eval()(self.module_.eval(), batch[0])
        return {"loss": step.loss, "y_pred": step.outputs}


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
