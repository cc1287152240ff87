"""Fair neural classifiers that behave like scikit-learn estimators."""

from importlib.metadata import version

from skfairdc.estimators import DistanceCovarianceClassifier

__all__ = ["DistanceCovarianceClassifier"]
__version__ = version("skfairdc")
