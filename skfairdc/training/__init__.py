"""From a configuration and rows to a trained module. This package alone knows skorch."""

from skorch.history import History

from skfairdc.training._autoencoder import train_autoencoder
from skfairdc.training._configuration import Configuration, as_list
from skfairdc.training._ladder import BRIEF, USUAL, Rung
from skfairdc.training._modules import plain_encoder
from skfairdc.training._net import summary
from skfairdc.training._settings import OPTIMIZERS, SCHEDULES
from skfairdc.training._stages import Trained
from skfairdc.training._trainer import Trainer

__all__ = [
    "BRIEF",
    "OPTIMIZERS",
    "SCHEDULES",
    "USUAL",
    "Configuration",
    "History",
    "Rung",
    "Trained",
    "Trainer",
    "as_list",
    "plain_encoder",
    "summary",
    "train_autoencoder",
]
