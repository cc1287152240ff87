"""The training settings that "auto" stands for."""

import math
from functools import partial
from typing import Any

import torch

from skfairdc.estimators._parameters import as_list
from skfairdc.nn.networks import AUGMENTATIONS
from skfairdc.training import OPTIMIZERS, SCHEDULES, Recipe


def make_recipe(
    estimator: Any, n_rows: int, seed: int, device: torch.device, searching: bool
) -> Recipe:
    """Small tables get as many steps as large ones, and more decay to make up for the repeats."""
    built_in = estimator.module is None
    largest = min(max(n_rows // 128, 512), 1024) if built_in else 128
    batch_size = given(estimator.batch_size, min(max(n_rows // 16, 16), largest))
    steps, fewest_epochs = (250, 3) if built_in else (1000, 10)
    epochs = epochs_for(steps, n_rows, batch_size, fewest_epochs)
    brisk = built_in and not searching  # a mask that changes too fast never settles
    learning_rate = 0.1 if estimator.optimizer == "sgd" else 0.02 if brisk else 0.003

    optimizer = OPTIMIZERS.get(estimator.optimizer, estimator.optimizer)
    if estimator.weight_decay != "auto":
        optimizer = partial(optimizer, weight_decay=estimator.weight_decay)
    elif brisk and estimator.optimizer == "adamw":
        optimizer = partial(optimizer, weight_decay=min(1000 / n_rows, 2))
    return Recipe(
        max_epochs=given(estimator.max_epochs, epochs),
        batch_size=batch_size,
        learning_rate=given(estimator.learning_rate, learning_rate),
        optimizer=optimizer,
        schedule=SCHEDULES.get(estimator.lr_schedule, estimator.lr_schedule),
        dual_step=0 if estimator.fairness_weight == "auto" else estimator.dual_step,
        callbacks=estimator.callbacks or [],
        augmentations=[AUGMENTATIONS.get(each, each) for each in as_list(estimator.augment)],
        device=device,
        verbose=estimator.verbose,
        seed=seed,
    )


def epochs_for(steps: int, n_rows: int, batch_size: int, fewest: int) -> int:
    return min(max(round(steps / math.ceil(n_rows / batch_size)), fewest), 100)


def given(value: Any, otherwise: Any) -> Any:
    return otherwise if value == "auto" else value
