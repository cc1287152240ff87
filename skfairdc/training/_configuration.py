"""What to train, as an estimator's parameters say it, and what "auto" stands for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Self

import numpy as np
import torch

from skfairdc.nn import Adversary, DistanceCovariance, Penalty
from skfairdc.nn.networks import AUGMENTATIONS
from skfairdc.nn.penalties import PENALTIES, as_penalty
from skfairdc.training._ladder import LADDER, UNHURRIED, USUAL, Rung
from skfairdc.training._rows import Rows
from skfairdc.training._settings import OPTIMIZERS, SCHEDULES, Settings
from skfairdc.training._tickets import Ticket


@dataclass(frozen=True, kw_only=True)
class Configuration:
    """The estimators' parameters of the same names. A dense network has no ``ticket``."""

    penalty: Any = "distance_covariance"
    penalize: str
    feature_layer: str | None
    dual_step: float
    hidden_layer_sizes: Any
    module: Any
    augment: Any
    max_epochs: Any
    batch_size: Any
    learning_rate: Any
    weight_decay: Any
    optimizer: Any
    lr_schedule: Any
    callbacks: Any
    device: Any
    verbose: int
    random_state: Any
    cv: Any
    fairness_weight: Any
    correction: Any
    ticket: Ticket | None = None
    rung: Rung = UNHURRIED

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        def chosen(kind: Any) -> dict[str, Any]:
            return {
                each.name: parameters[each.name] for each in fields(kind) if each.name in parameters
            }

        ticket = Ticket(**chosen(Ticket)) if "variant" in parameters else None
        unused: dict[str, Any] = {"dual_step": 0} if parameters["fairness_weight"] == "auto" else {}
        return cls(**chosen(cls) | unused, ticket=ticket)

    def __post_init__(self) -> None:
        if self.penalize == "features" and not self.new_penalty().needs_features:
            raise ValueError(
                'penalize="features" has no effect on this penalty, which acts on the predictions. '
                'Use penalty="distance_covariance" or "adversarial", or leave penalize as it was.'
            )

    def new_penalty(self) -> Penalty:
        """On dependence among all the rows that it is shown."""
        if self.penalty == "distance_covariance":
            return DistanceCovariance(self.penalize)
        if self.penalty == "adversarial":
            return Adversary(penalize=self.penalize)
        is_name = isinstance(self.penalty, str)
        return PENALTIES[self.penalty]() if is_name else as_penalty(self.penalty)

    def rungs(self) -> list[Rung]:
        """Those that still differ in size or length, once the values that were given are pinned."""
        if self.module is not None or self.ticket or self.feature_layer is not None:
            return [self.rung]
        is_linear = not self.hidden_widths
        may_be_linear = (
            isinstance(self.hidden_layer_sizes, str) and not self.new_penalty().needs_features
        )
        distinct: dict[Any, Rung] = {}
        for rung in (USUAL, *LADDER):
            if may_be_linear or is_linear == (not rung.hidden):
                widths = hidden_widths(self.hidden_layer_sizes, rung.hidden)
                distinct.setdefault((*widths, given(self.max_epochs, rung.steps)), rung)
        rungs = sorted(distinct.values(), key=LADDER.index)
        return [self.rung] if rungs == [USUAL] else rungs

    @property
    def hidden_widths(self) -> list[int]:
        usual: tuple[int, ...] = (100,) if self.module == "resnet18" else self.rung.hidden
        if self.ticket and self.module == "resnet18":
            usual = (512,) if self.penalty == "adversarial" else ()
        elif self.ticket:
            # A layer needs about 64 weights left to say anything.
            usual = (128, 128) if self.ticket.remaining_ratio >= 0.004 else (256, 256)
        return hidden_widths(self.hidden_layer_sizes, usual)

    @property
    def augmentations(self) -> list[Any]:
        return [AUGMENTATIONS.get(each, each) for each in as_list(self.augment)]

    def settings(self, rows: Rows, device: torch.device, searching: bool) -> Settings:
        """Small tables get as many steps as large ones, and more decay to make up for repeats."""
        built_in, rung, n_rows = self.module is None, self.rung, len(rows)
        largest = min(max(n_rows // 128, 512), 1024) if built_in else 128
        usual_size = min(max(math.ceil(n_rows / rung.batches), 16), largest)
        batch_size = given(self.batch_size, usual_size)
        steps, fewest_epochs = (rung.steps, 3) if built_in else (1000, 10)
        planned = epochs_for(steps, n_rows, batch_size, fewest_epochs)
        epochs = min(planned, rung.most_epochs)
        stride = math.sqrt(planned / epochs)  # by which fewer steps are longer
        learning_rate = rung.learning_rate * stride
        decay: float | None = min(1000 / n_rows, 2) * stride
        lasso, ridge = rung.lasso / math.sqrt(n_rows), rung.ridge / math.sqrt(n_rows)
        if not rung.hidden:  # the weights' scale is then that of the inputs, inverted
            variance = rows.inputs[:: max(n_rows // 200, 1)].var(0).sum() + 1e-12
            learning_rate, decay = learning_rate / math.sqrt(variance), 0.0
            ridge, lasso = rung.ridge * variance / n_rows, lasso * math.sqrt(variance)
        if not built_in or searching:  # a mask that changes too fast never settles
            learning_rate, decay = 0.003, None

        optimizer = OPTIMIZERS.get(self.optimizer, self.optimizer)
        decay = given(self.weight_decay, decay if self.optimizer == "adamw" else None)
        return Settings(
            epochs=given(self.max_epochs, epochs),
            batch_size=batch_size,
            learning_rate=given(
                self.learning_rate, 0.1 if self.optimizer == "sgd" else learning_rate
            ),
            optimizer=optimizer if decay is None else partial(optimizer, weight_decay=decay),
            schedule=SCHEDULES.get(self.lr_schedule, self.lr_schedule),
            device=device,
            verbose=self.verbose,
            is_elementwise=isinstance(self.optimizer, str),
            penalised_rate=rung.penalised_rate / stride,
            dual_step=self.dual_step,
            lasso=float(lasso),
            ridge=float(ridge),
            feature_layer=self.feature_layer,
            callbacks=self.callbacks or [],
        )


def hidden_widths(sizes: Any, usual: tuple[int, ...]) -> list[int]:
    return np.atleast_1d(usual if isinstance(sizes, str) else sizes).astype(int).tolist()


def epochs_for(steps: int, n_rows: int, batch_size: int, fewest: int) -> int:
    return min(max(round(steps / math.ceil(n_rows / batch_size)), fewest), 100)


def given(value: Any, otherwise: Any) -> Any:
    return otherwise if value == "auto" else value


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
