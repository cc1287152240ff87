"""The distance-covariance penalty."""

import math

from torch import Tensor

from skfairdc.nn.functional import distance_covariance
from skfairdc.nn.penalties._batch import Batch
from skfairdc.nn.penalties._penalty import Penalty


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
        if penalize not in ("predictions", "features"):
            raise ValueError(f'penalize must be "predictions" or "features"; got {penalize!r}.')
        self.needs_features = penalize == "features"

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
