"""Penalties: modules that map a :class:`Batch` to a scalar to be added to the loss."""

from collections.abc import Callable
from functools import partial

from skfairdc.nn.penalties._adversary import Adversary
from skfairdc.nn.penalties._batch import Batch
from skfairdc.nn.penalties._distance_covariance import DistanceCovariance
from skfairdc.nn.penalties._fermi import FERMI
from skfairdc.nn.penalties._fscl import FSCL
from skfairdc.nn.penalties._hgr import HGR
from skfairdc.nn.penalties._mixup import Mixup
from skfairdc.nn.penalties._penalty import Penalty, Task, as_penalty
from skfairdc.nn.penalties._surrogate import Surrogate
from skfairdc.nn.penalties._terms import Term, Terms
from skfairdc.nn.penalties._within_labels import WithinLabels

# What the estimators' ``penalty`` may name.
PENALTIES: dict[str, Callable[[], Penalty]] = {
    "distance_covariance": DistanceCovariance,
    "logistic": partial(Surrogate, "logistic"),
    "hinge": partial(Surrogate, "hinge"),
    "linear": partial(Surrogate, "linear"),
    "adversarial": Adversary,
    "mixup": Mixup,
    "hgr": HGR,
    "fermi": FERMI,
    "fscl": FSCL,
}

__all__ = [
    "FERMI",
    "FSCL",
    "HGR",
    "PENALTIES",
    "Adversary",
    "Batch",
    "DistanceCovariance",
    "Mixup",
    "Penalty",
    "Surrogate",
    "Task",
    "Term",
    "Terms",
    "WithinLabels",
    "as_penalty",
]
