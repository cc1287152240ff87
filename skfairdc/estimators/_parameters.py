"""What each parameter of the estimators may be."""

import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from skfairdc.nn.masks import INITS, PATTERNS
from skfairdc.nn.networks import AUGMENTATIONS
from skfairdc.nn.penalties import PENALTIES
from skfairdc.training import OPTIMIZERS, SCHEDULES


class Rule(NamedTuple):
    description: str
    holds: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.holds(value) or other.holds(value),
        )


def _one_of(options: Collection[str | None]) -> Rule:
    return Rule(
        ", ".join(map(repr, options)),
        lambda value: isinstance(value, str | None) and value in options,
    )


def _instance(description: str, kind: Any) -> Rule:
    return Rule(description, lambda value: isinstance(value, kind))


_COUNT = Rule("a positive integer", lambda value: isinstance(value, Integral) and int(value) > 0)
_COUNTS = Rule(
    "a sequence of them",
    lambda value: isinstance(value, list | tuple | np.ndarray) and all(map(_COUNT.holds, value)),
)
_AMOUNT = Rule(
    "a number, 0 or more", lambda value: isinstance(value, Real) and 0 <= float(value) < math.inf
)
_RATE = Rule("a positive number", lambda value: _AMOUNT.holds(value) and value > 0)
_FLAG = _instance("True or False", bool | np.bool_)
_AUTO, _NONE = _one_of(["auto"]), _one_of([None])
_AUGMENTATION = _one_of(AUGMENTATIONS) | Rule("a function of a batch of images", callable)

_RULES = {
    "constraints": _one_of(["demographic_parity", "equalized_odds", "equal_opportunity"]),
    "fairness_weight": _AUTO | _AMOUNT,
    "max_gap": Rule(
        "a fraction in [0, 1], such as 0.02", lambda value: _AMOUNT.holds(value) and value <= 1
    ),
    "agg": _one_of(["max", "mean"]),
    "missing_attribute": _one_of(["raise", "ignore"]),
    "correction": _FLAG,
    "class_weight": _one_of([None, "balanced"]) | _instance("a dict of label to weight", dict),
    "penalty": _one_of(PENALTIES) | Rule("a function of a batch", callable),
    "remaining_ratio": Rule(
        "a fraction in (0, 1], such as 0.1", lambda value: _RATE.holds(value) and value <= 1
    ),
    "method": _one_of(["fairdisco", "dist_fair"]),
    "n_components": _COUNT,
    "init": _one_of(["auto", *INITS, None]),
    "sparsity_pattern": _one_of(PATTERNS),
    "variant": _one_of(["scratch", "fine_tuned", "redrawn", "random", "trained"]),
    "penalize": _one_of(["predictions", "features"]),
    "feature_layer": _NONE | _instance("the name of a submodule", str),
    "dual_step": _AMOUNT,
    "encoding": _AUTO | _NONE,
    "hidden_layer_sizes": _AUTO | _COUNT | _COUNTS,
    "module": _one_of([None, "resnet18"]) | Rule("a torch module or its class", callable),
    "augment": Rule(
        f"{_AUGMENTATION.description}, a list of them, or None",
        lambda value: all(map(_AUGMENTATION.holds, as_list(value))),
    ),
    "max_epochs": _AUTO | _COUNT,
    "batch_size": _AUTO | _COUNT,
    "learning_rate": _AUTO | _RATE,
    "weight_decay": _AUTO | _AMOUNT,
    "optimizer": _one_of(OPTIMIZERS) | Rule("a torch optimiser's class", callable),
    "lr_schedule": _one_of(SCHEDULES) | Rule("a function of the share of training done", callable),
    "callbacks": _NONE | _instance("a list of skorch callbacks", list | tuple),
    "warm_start": _FLAG,
    "verbose": _FLAG | _instance("an integer", Integral),
}


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def check_parameters(parameters: dict[str, Any]) -> None:
    for name, value in parameters.items():
        if name in _RULES and not _RULES[name].holds(value):
            raise ValueError(f"{name} must be {_RULES[name].description}; got {value!r}.")
