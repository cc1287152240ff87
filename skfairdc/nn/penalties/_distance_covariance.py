"""The distance-covariance penalty."""

import math

from torch import Tensor

from skfairdc.nn.functional import distance_covariance
from skfairdc.nn.penalties._batch import Batch
from skfairdc.nn.penalties._penalty import Penalty, is_on_features


class DistanceCovariance(Penalty):
    """V_n between the attribute and the class probabilities, a regressor's output, or features.

    Parameters
    ----------
    penalize : {"predictions", "features"}, default="predictions"

    Examples
    --------
    >>> import torch
    >>> logits = torch.tensor([[9.0, -9.0], [9.0, -9.0], [-9.0, 9.0], [-9.0, 9.0]])
    >>> DistanceCovariance()(Batch(logits=logits, attribute=torch.tensor([0, 0, 1, 1])))
    tensor(0.5000)
    """

    def __init__(self, penalize: str = "predictions") -> None:
        super().__init__()
        self.needs_features = is_on_features(penalize)

    def forward(self, batch: Batch) -> Tensor:
        if self.needs_features:
            if batch.features is None:
                raise ValueError('penalize="features" needs a Batch that has features.')
            values = batch.features
        elif batch.logits.shape[1] == 1:
            values = batch.logits
        elif batch.logits.shape[1] == 2:
            # Two probabilities lie on a line, along which the exact fast form applies.
            values = batch.logits.diff().sigmoid() * math.sqrt(2)
        else:
            values = batch.logits.softmax(1)
        return distance_covariance(values, batch.attribute, weights=batch.weights)
