"""Penalties: modules that map a :class:`Batch` to a scalar to be added to the loss."""

from skfairdc.nn.penalties._batch import Batch
from skfairdc.nn.penalties._distance_covariance import DistanceCovariance
from skfairdc.nn.penalties._within_labels import WithinLabels

__all__ = ["Batch", "DistanceCovariance", "WithinLabels"]
