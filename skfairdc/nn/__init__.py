"""Penalties, masks and networks in plain torch, for anyone's training loop."""

from skfairdc.nn import functional
from skfairdc.nn._augment import AUGMENTATIONS
from skfairdc.nn._autoencoder import Autoencoder, density_distance
from skfairdc.nn._ensemble import Ensemble, corrected, directions, n_directions
from skfairdc.nn._features import forward_with_features
from skfairdc.nn._inits import INITS, draw_weights, looks_untrained
from skfairdc.nn._masks import PATTERNS, add_masks, fix_masks, remove_masks
from skfairdc.nn._members import Copies, StackedMLP
from skfairdc.nn._mlp import MLP
from skfairdc.nn._outputs import as_outputs
from skfairdc.nn._resnet import ResNet18
from skfairdc.nn._shrink import shrink
from skfairdc.nn.penalties import (
    FERMI,
    FSCL,
    HGR,
    PENALTIES,
    Adversary,
    Batch,
    DistanceCovariance,
    Mixup,
    Penalty,
    Surrogate,
    Task,
    WithinLabels,
    as_penalty,
)

__all__ = [
    "AUGMENTATIONS",
    "FERMI",
    "FSCL",
    "HGR",
    "INITS",
    "MLP",
    "PATTERNS",
    "PENALTIES",
    "Adversary",
    "Autoencoder",
    "Batch",
    "Copies",
    "DistanceCovariance",
    "Ensemble",
    "Mixup",
    "Penalty",
    "ResNet18",
    "StackedMLP",
    "Surrogate",
    "Task",
    "WithinLabels",
    "add_masks",
    "as_outputs",
    "as_penalty",
    "corrected",
    "density_distance",
    "directions",
    "draw_weights",
    "fix_masks",
    "forward_with_features",
    "functional",
    "looks_untrained",
    "n_directions",
    "remove_masks",
    "shrink",
]
