"""Penalties and networks in plain torch, for anyone's training loop."""

from skfairdc.nn import functional
from skfairdc.nn._ensemble import Ensemble, directions
from skfairdc.nn._features import forward_with_features
from skfairdc.nn._members import Copies, StackedMLP
from skfairdc.nn._mlp import MLP
from skfairdc.nn._outputs import as_outputs
from skfairdc.nn.penalties import Batch, DistanceCovariance, WithinLabels

__all__ = [
    "MLP",
    "Batch",
    "Copies",
    "DistanceCovariance",
    "Ensemble",
    "StackedMLP",
    "WithinLabels",
    "as_outputs",
    "directions",
    "forward_with_features",
    "functional",
]
