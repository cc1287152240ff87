"""Penalties: modules that map a :class:`Batch` to a scalar to be added to the loss."""

from collections.abc import Callable
from functools import partial

from skfairdc.nn.penalties._adversary import Adversary
from skfairdc.nn.penalties._batch import Batch
from skfairdc.nn.penalties._distance_covariance import DistanceCovariance
from skfairdc.nn.penalties._penalty import Penalty, Task, as_penalty
from skfairdc.nn.penalties._surrogate import Surrogate
from skfairdc.nn.penalties._within_labels import WithinLabels

# What the estimators' ``penalty`` may name.
PENALTIES: dict[str, Callable[[], Penalty]] = {
    "distance_covariance": DistanceCovariance,
    "logistic": partial(Surrogate, "logistic"),
    "hinge": partial(Surrogate, "hinge"),
    "linear": partial(Surrogate, "linear"),
    "adversarial": Adversary,
}

__all__ = [
    "PENALTIES",
    "Adversary",
    "Batch",
    "DistanceCovariance",
    "Penalty",
    "Surrogate",
    "Task",
    "WithinLabels",
    "as_penalty",
]
