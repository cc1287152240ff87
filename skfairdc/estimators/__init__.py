"""The scikit-learn surface."""

from skfairdc.estimators._distance_covariance import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
)

__all__ = ["DistanceCovarianceClassifier", "DistanceCovarianceRegressor"]
