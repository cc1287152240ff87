"""From a configuration and rows to a trained module. This package alone knows skorch."""

from skorch.history import History

from skfairdc.training._autoencoder import train_autoencoder
from skfairdc.training._configuration import NETWORK_RULES, Configuration
from skfairdc.training._devices import kept_placed
from skfairdc.training._ladder import BRIEF, Rung
from skfairdc.training._modules import plain_encoder
from skfairdc.training._net import summary
from skfairdc.training._runtime import default_modes, on_cpu_with_seed
from skfairdc.training._scoring import outputs_of, score_members
from skfairdc.training._stages import Trained
from skfairdc.training._trainer import Trainer

__all__ = [
    "BRIEF",
    "NETWORK_RULES",
    "Configuration",
    "History",
    "Rung",
    "Trained",
    "Trainer",
    "default_modes",
    "kept_placed",
    "on_cpu_with_seed",
    "outputs_of",
    "plain_encoder",
    "score_members",
    "summary",
    "train_autoencoder",
]
