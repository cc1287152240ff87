"""A second network that tries to tell the attribute from the features or the predictions."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from skfairdc.nn.masks import add_masks, draw_weights
from skfairdc.nn.networks import Linear
from skfairdc.nn.penalties._batch import Batch
from skfairdc.nn.penalties._penalty import Penalty, Task, is_on_features


class Adversary(Penalty):
    """Minus the loss of a network (256 and 64 units) that predicts the attribute.

    The loss is the cross-entropy of groups, or half the squared error of a continuous attribute.
    In a loop of your own, call ``prepare``, and give its parameters an optimiser that maximises.

    Parameters
    ----------
    remaining_ratio : float, default=None
        Make the adversary a ticket too, which keeps this share of its weights, as in the tickets
        paper. It is then a far worse guesser, and costs the model accuracy.
    penalize : {"features", "predictions"}, default="features"
        What it reads. Hiding the attribute from all the features asks for much more than a small
        gap does. ``penalty="adversarial"`` follows the estimator's parameter of this name.
    """

    needs_features = True
    gentle_weight = 0.05

    def __init__(self, remaining_ratio: float | None = None, penalize: str = "features") -> None:
        super().__init__()
        self.remaining_ratio, self.needs_features = remaining_ratio, is_on_features(penalize)

    def prepare(self, task: Task) -> None:
        n_inputs = task.n_features if self.needs_features else max(task.n_classes - 1, 1)
        self.network = nn.Sequential(
            Linear(n_inputs, 256, task.generator),
            nn.LeakyReLU(0.1),
            Linear(256, 64, task.generator),
            nn.LeakyReLU(0.1),
            Linear(64, task.n_groups or task.n_coordinates, task.generator),
        )
        if self.remaining_ratio is not None:
            ratio, sample = self.remaining_ratio, torch.zeros(1, n_inputs)
            draw_weights(self.network, remaining_ratio=ratio, generator=task.generator)
            add_masks(self.network, sample, ratio, generator=task.generator)

    def forward(self, batch: Batch) -> Tensor:
        # Standardised, or the network would win by shifting them and hiding nothing.
        inputs, shares = self._inputs(batch), batch.shares()
        centred = inputs - shares @ inputs
        guesses = self.network(centred * (shares @ centred.square() + 1e-5).rsqrt())
        if batch.attribute.is_floating_point():
            losses = (guesses - batch.attribute).square().mean(1) / 2
        else:
            losses = cross_entropy(guesses, batch.attribute, reduction="none")
        return -losses @ shares

    def extra_repr(self) -> str:
        penalize = "features" if self.needs_features else "predictions"
        return f"remaining_ratio={self.remaining_ratio}, {penalize=}"

    def _inputs(self, batch: Batch) -> Tensor:
        if not self.needs_features:
            # Only the differences between the classes' logits bear on a prediction.
            return batch.logits.diff() if batch.logits.shape[1] > 1 else batch.logits
        if batch.features is None:
            raise ValueError("Adversary needs a Batch that has features.")
        return batch.features
