"""Penalties, masks and networks in plain torch, for anyone's training loop."""

from skfairdc.nn import functional
from skfairdc.nn.masks import add_masks, draw_weights, fix_masks, remove_masks, shrink
from skfairdc.nn.networks import MLP, ResNet18, forward_with_features
from skfairdc.nn.penalties import (
    FERMI,
    FSCL,
    HGR,
    Adversary,
    Batch,
    DistanceCovariance,
    Mixup,
    Penalty,
    Surrogate,
    Task,
    WithinLabels,
)

__all__ = [
    "FERMI",
    "FSCL",
    "HGR",
    "MLP",
    "Adversary",
    "Batch",
    "DistanceCovariance",
    "Mixup",
    "Penalty",
    "ResNet18",
    "Surrogate",
    "Task",
    "WithinLabels",
    "add_masks",
    "draw_weights",
    "fix_masks",
    "forward_with_features",
    "functional",
    "remove_masks",
    "shrink",
]
