"""Training and evaluating a module. This package alone knows skorch."""

from skorch.history import History

from skfairdc.training._autoencoder import AutoencoderObjective
from skfairdc.training._checkpoints import loads_a_checkpoint
from skfairdc.training._net import train
from skfairdc.training._objective import EnsembleObjective, Objective
from skfairdc.training._optimizers import OPTIMIZERS
from skfairdc.training._recipe import SCHEDULES, Recipe
from skfairdc.training._rows import Rows, evaluate
from skfairdc.training._runtime import default_modes, seeded, serial_numpy, training_device
from skfairdc.training._stack import MemberHistories, StackObjective

__all__ = [
    "OPTIMIZERS",
    "SCHEDULES",
    "AutoencoderObjective",
    "EnsembleObjective",
    "History",
    "MemberHistories",
    "Objective",
    "Recipe",
    "Rows",
    "StackObjective",
    "default_modes",
    "evaluate",
    "loads_a_checkpoint",
    "seeded",
    "serial_numpy",
    "train",
    "training_device",
]
