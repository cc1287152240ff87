"""A second network that tries to tell the attribute from the features."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from skfairdc.nn.masks import add_masks, draw_weights
from skfairdc.nn.networks import Linear
from skfairdc.nn.penalties._batch import Batch
from skfairdc.nn.penalties._penalty import Penalty, Task


class Adversary(Penalty):
    """Minus the loss of a network (256 and 64 units) that predicts the attribute from features.

    The loss is the cross-entropy of groups, or half the squared error of a continuous attribute.
    In a loop of your own, call ``prepare``, and give its parameters an optimiser that maximises.

    Parameters
    ----------
    remaining_ratio : float, default=None
        Make the adversary a ticket too, which keeps this share of its weights.
    """

    needs_features = True
    gentle_weight = 0.05

    def __init__(self, remaining_ratio: float | None = None) -> None:
        super().__init__()
        self.remaining_ratio = remaining_ratio

    def prepare(self, task: Task) -> None:
        self.network = nn.Sequential(
            Linear(task.n_features, 256, task.generator),
            nn.LeakyReLU(0.1),
            Linear(256, 64, task.generator),
            nn.LeakyReLU(0.1),
            Linear(64, task.n_groups or task.n_coordinates, task.generator),
        )
        if self.remaining_ratio is not None:
            ratio, sample = self.remaining_ratio, torch.zeros(1, task.n_features)
            draw_weights(self.network, remaining_ratio=ratio, generator=task.generator)
            add_masks(self.network, sample, ratio, generator=task.generator)

    def forward(self, batch: Batch) -> Tensor:
        if batch.features is None:
            raise ValueError("Adversary needs a Batch that has features.")
        # Standardised, or the network would win by shifting its features and hiding nothing.
        shares = batch.shares()
        centred = batch.features - shares @ batch.features
        guesses = self.network(centred * (shares @ centred.square() + 1e-5).rsqrt())
        if batch.attribute.is_floating_point():
            losses = (guesses - batch.attribute).square().mean(1) / 2
        else:
            losses = cross_entropy(guesses, batch.attribute, reduction="none")
        return -losses @ shares
