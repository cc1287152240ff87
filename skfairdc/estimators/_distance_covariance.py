"""Networks trained under the distance-covariance penalty."""

from dataclasses import dataclass

from torch import nn

from skfairdc.estimators._classifier import BaseNetworkClassifier
from skfairdc.estimators._regressor import BaseNetworkRegressor
from skfairdc.nn import DistanceCovariance


@dataclass(kw_only=True, repr=False, eq=False)
class DistanceCovarianceClassifier(BaseNetworkClassifier):
    """A network whose predictions are pushed towards independence of a sensitive attribute."""

    penalize: str = "predictions"

    def _parity_penalty(self) -> nn.Module:
        return DistanceCovariance(self.penalize)


@dataclass(kw_only=True, repr=False, eq=False)
class DistanceCovarianceRegressor(BaseNetworkRegressor):
    """A network for a quantity."""

    penalize: str = "predictions"

    def _penalty(self) -> nn.Module:
        return DistanceCovariance(self.penalize)
