"""The scikit-learn surface."""

from skfairdc.estimators._distance_covariance import DistanceCovarianceClassifier

__all__ = ["DistanceCovarianceClassifier"]
