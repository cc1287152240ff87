"""An autoencoder's evidence bound plus λ times a penalty on its latent."""

import math
from typing import Any

from torch.nn.functional import one_hot

from skfairdc.nn.functional import distance_correlation
from skfairdc.nn.networks import density_distance
from skfairdc.training._objective import Objective, Step, as_batch
from skfairdc.training._rows import Rows


class AutoencoderObjective(Objective):
    def __init__(self, method: str, fairness_weight: float) -> None:
        super().__init__(None, fairness_weight, 1, None)
        self.method = method

    def forward(self, module: Any, rows: Rows, turn: int) -> Step:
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
