"""Fair neural classifiers that behave like scikit-learn estimators."""

from importlib.metadata import version

from skfairdc.estimators import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
    FairNetClassifier,
    FairProjectionClassifier,
    FairRepresentation,
    FairScratchTicketClassifier,
)
from skfairdc.inputs import ImageFiles
from skfairdc.steering import FairnessWarning

__all__ = [
    "DistanceCovarianceClassifier",
    "DistanceCovarianceRegressor",
    "FairNetClassifier",
    "FairProjectionClassifier",
    "FairRepresentation",
    "FairScratchTicketClassifier",
    "FairnessWarning",
    "ImageFiles",
]
__version__ = version("skfairdc")
