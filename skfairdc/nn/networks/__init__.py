"""Networks, and what reads their outputs and features."""

from skfairdc.nn.networks._augment import AUGMENTATIONS
from skfairdc.nn.networks._autoencoder import Autoencoder, density_distance
from skfairdc.nn.networks._calling import logits_of, padding_id
from skfairdc.nn.networks._ensemble import Ensemble
from skfairdc.nn.networks._features import forward_with_features
from skfairdc.nn.networks._members import Copies, StackedLinear, StackedMLP
from skfairdc.nn.networks._mlp import MLP, Linear, initial_weight
from skfairdc.nn.networks._outputs import as_outputs
from skfairdc.nn.networks._resnet import ResNet18

__all__ = [
    "AUGMENTATIONS",
    "MLP",
    "Autoencoder",
    "Copies",
    "Ensemble",
    "Linear",
    "ResNet18",
    "StackedLinear",
    "StackedMLP",
    "as_outputs",
    "density_distance",
    "forward_with_features",
    "initial_weight",
    "logits_of",
    "padding_id",
]
