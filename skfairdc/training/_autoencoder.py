"""An autoencoder's evidence bound plus λ times a penalty on its latent."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import one_hot

from skfairdc.inputs import Groups, draw_seed
from skfairdc.nn import Batch
from skfairdc.nn.functional import distance_correlation
from skfairdc.nn.networks import Autoencoder, density_distance
from skfairdc.running import default_modes, seeded, training_device
from skfairdc.training._configuration import epochs_for, given, hidden_widths
from skfairdc.training._net import summary, training
from skfairdc.training._objective import BaseObjective
from skfairdc.training._rows import Batches, Feed, Rows
from skfairdc.training._settings import OPTIMIZERS, SCHEDULES, Settings

_WEIGHTS = {"fairdisco": 1000, "dist_fair": 100}


def train_autoencoder(
    parameters: Mapping[str, Any], inputs: Any, n_numbers: int, groups: Groups, weights: Any
) -> tuple[Autoencoder, Any]:
    """The module and its history, from the ``parameters`` of ``FairRepresentation``."""
    rows = Rows(inputs, np.zeros(len(groups.codes)), groups.codes.clip(0), weights)
    batch_size, method = given(parameters["batch_size"], 256), parameters["method"]
    sizes = hidden_widths(parameters["hidden_layer_sizes"], (64,)), parameters["n_components"]
    make_module = partial(Autoencoder, inputs.shape[1], n_numbers, len(groups.names), *sizes)
    seed, device = draw_seed(parameters["random_state"]), parameters["device"]
    settings = Settings(
        epochs=given(parameters["max_epochs"], epochs_for(1000, len(rows), batch_size, 3)),
        batch_size=batch_size,
        learning_rate=given(parameters["learning_rate"], 0.01),
        optimizer=OPTIMIZERS["adam"],
        schedule=SCHEDULES["one_cycle"],
        device=training_device(device, make_module),
        verbose=parameters["verbose"],
    )
    weight = given(parameters["fairness_weight"], _WEIGHTS[method])
    with seeded(seed, settings.device), default_modes():
        module, criterion = make_module(), _EvidenceBound(method, weight)
        feed = Feed(module, rows, settings.device, [])
        batches = Batches(feed.store(rows), np.arange(len(rows)), batch_size, feed, seed)
        steps = range(settings.epochs * len(batches))
        with training(module, criterion, batches, None, settings, steps) as net:
            net.begin([])
            net.run()
    return module, summary(net.history)


class _EvidenceBound(BaseObjective):
    def __init__(self, method: str, fairness_weight: float) -> None:
        super().__init__(fairness_weight, 1)
        self.method = method

    def forward(self, module: Any, rows: Rows, step: int) -> dict[str, Tensor]:
        losses, mean, variance = module.losses(rows.inputs, rows.attribute)
        shares = Batch(logits=mean, attribute=rows.attribute, weights=rows.weights).shares()
        if self.method == "dist_fair":
            penalty = distance_correlation(mean, rows.attribute, weights=rows.weights)
        else:
            groups = one_hot(rows.attribute, module.n_groups).float()
            # In units of the prior's overlap with itself, which shrinks with each dimension.
            unit = (4 * math.pi) ** (-mean.shape[1] / 2)
            penalty = density_distance(mean, variance, groups, shares) / unit
        loss = shares @ losses + self.fairness_weight * penalty
        loss.backward()
        return {"loss": loss.detach(), "penalty": penalty.detach()}
