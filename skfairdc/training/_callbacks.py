"""The callbacks that a fit runs with, besides the user's."""

import math
from typing import Any

import numpy as np
from skorch import NeuralNet
from skorch.callbacks import Callback
from tqdm.auto import tqdm

from skfairdc.training._settings import Adam


class DualAscent(Callback):
    """Algorithm 1 of the paper: after each epoch, λ rises by ``step`` times the mean penalty."""

    def __init__(self, step: float) -> None:
        self.step = step

    def on_epoch_end(self, net: NeuralNet, **_: Any) -> None:
        weight = net.criterion_.fairness_weight
        net.history.record("fairness_weight", weight.item())
        batches = [batch for batch in net.history[-1]["batches"] if "penalty" in batch]
        if batches:
            sizes = [batch["train_batch_size"] for batch in batches]
            penalty = float(np.average([batch["penalty"] for batch in batches], weights=sizes))
            net.history.record("penalty", penalty)
            weight += self.step * penalty


class Opponent(Callback):
    """Train a penalty's own parameters to raise it, from the same backward pass."""

    def on_train_begin(self, net: NeuralNet, **_: Any) -> None:
        parameters = [each for each in net.criterion_.parameters() if each.requires_grad]
        # With the usual momentum, the two sides chase each other in circles.
        self.optimizer_ = Adam(parameters, lr=0.003, betas=(0.5, 0.999), maximize=True)

    def on_grad_computed(self, net: NeuralNet, **_: Any) -> None:
        self.optimizer_.step()
        self.optimizer_.zero_grad()


class Divergence(Callback):
    """Stop with an error as soon as an epoch leaves numbers that are not finite."""

    def on_epoch_end(self, net: NeuralNet, **_: Any) -> None:
        finite = all(weight.isfinite().all() for weight in net.module_.parameters())
        if not (finite and math.isfinite(net.history[-1]["train_loss"])):
            raise ValueError(
                f"Training diverged in epoch {len(net.history)}: the loss or the weights are not "
                "finite. Lower learning_rate, or scale X if encoding is None."
            )


class Progress(Callback):
    """One bar for the whole fit."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def on_train_begin(self, net: NeuralNet, **_: Any) -> None:
        self.bar_ = tqdm(total=self.steps, unit="batch")

    def on_batch_end(self, net: NeuralNet, training: bool = False, **_: Any) -> None:
        self.bar_.update(training)

    def on_epoch_end(self, net: NeuralNet, **_: Any) -> None:
        epoch = net.history[-1]
        shown = ("epoch", "train_loss", "valid_loss", "penalty", "fairness_weight")
        self.bar_.set_postfix({key: epoch[key] for key in shown if key in epoch})

    def on_train_end(self, net: NeuralNet, **_: Any) -> None:
        self.bar_.close()

    def __getstate__(self) -> dict[str, Any]:
        return {"steps": self.steps}  # a checkpoint may pickle the net, and a bar cannot be
