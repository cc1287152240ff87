"""The scikit-learn surface."""

from skfairdc.estimators._distance_covariance import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
)
from skfairdc.estimators._net import FairNetClassifier
from skfairdc.estimators._projection import FairProjectionClassifier
from skfairdc.estimators._representation import FairRepresentation
from skfairdc.estimators._ticket import FairScratchTicketClassifier

__all__ = [
    "DistanceCovarianceClassifier",
    "DistanceCovarianceRegressor",
    "FairNetClassifier",
    "FairProjectionClassifier",
    "FairRepresentation",
    "FairScratchTicketClassifier",
]
