"""An autoencoder's evidence bound plus λ times a penalty on its latent."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from torch.nn.functional import one_hot

from skfairdc.inputs import Groups, draw_seed
from skfairdc.nn.functional import distance_correlation
from skfairdc.nn.networks import Autoencoder, density_distance
from skfairdc.training._configuration import epochs_for, given, hidden_widths
from skfairdc.training._devices import training_device
from skfairdc.training._net import train
from skfairdc.training._objective import Objective, Step, as_batch
from skfairdc.training._optimizers import OPTIMIZERS
from skfairdc.training._rows import Rows
from skfairdc.training._runtime import default_modes, seeded
from skfairdc.training._settings import SCHEDULES, Settings

_WEIGHTS = {"fairdisco": 1000, "dist_fair": 100}


def train_autoencoder(
    parameters: Mapping[str, Any], inputs: Any, n_numbers: int, groups: Groups, weights: Any
) -> tuple[Autoencoder, Any]:
    """The module and its history, from the ``parameters`` of ``FairRepresentation``."""
    rows = Rows(inputs, np.zeros(len(groups.codes)), groups.codes.clip(0), weights)
    batch_size, method = given(parameters["batch_size"], 256), parameters["method"]
    sizes = hidden_widths(parameters["hidden_layer_sizes"], (64,)), parameters["n_components"]
    make_module = partial(Autoencoder, inputs.shape[1], n_numbers, len(groups.names), *sizes)
    settings = Settings(
        max_epochs=given(parameters["max_epochs"], epochs_for(1000, len(rows), batch_size, 3)),
        batch_size=batch_size,
        learning_rate=given(parameters["learning_rate"], 0.01),
        optimizer=OPTIMIZERS["adam"],
        schedule=SCHEDULES["one_cycle"],
        dual_step=0,
        callbacks=[],
        augmentations=[],
        device=training_device(parameters["device"], make_module),
        verbose=parameters["verbose"],
        seed=draw_seed(parameters["random_state"]),
    )
    with seeded(settings.seed, settings.device), default_modes():
        module = make_module()
        objective = AutoencoderObjective(
            method, given(parameters["fairness_weight"], _WEIGHTS[method])
        )
        return module, train(module, objective, rows, None, settings)


class AutoencoderObjective(Objective):
    def __init__(self, method: str, fairness_weight: float) -> None:
        super().__init__(None, fairness_weight, 1, None)
        self.method = method

    def forward(self, module: Any, rows: Rows, kind: int) -> Step:
        losses, mean, variance = module.losses(rows.inputs, rows.attribute)
        shares = as_batch(rows, mean, None, rows.weights).shares()
        if self.method == "dist_fair":
            penalty = distance_correlation(mean, rows.attribute, weights=rows.weights)
        else:
            groups = one_hot(rows.attribute, module.n_groups).float()
            # In units of the prior's overlap with itself, which shrinks with each dimension.
            unit = (4 * math.pi) ** (-mean.shape[1] / 2)
            penalty = density_distance(mean, variance, groups, shares) / unit
        loss = shares @ losses + self.fairness_weight * penalty
        return Step(loss, loss, penalty, mean)
