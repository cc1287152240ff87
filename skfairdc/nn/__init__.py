"""Penalties and networks in plain torch, for anyone's training loop."""

from skfairdc.nn import functional
from skfairdc.nn._features import forward_with_features
from skfairdc.nn._mlp import MLP
from skfairdc.nn.penalties import Batch, DistanceCovariance, WithinLabels

__all__ = [
    "MLP",
    "Batch",
    "DistanceCovariance",
    "WithinLabels",
    "forward_with_features",
    "functional",
]
