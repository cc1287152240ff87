"""What each parameter of the estimators may be."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    description: str
    holds: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.holds(value) or other.holds(value),
        )


def one_of(*options: str | None) -> Rule:
    return Rule(
        ", ".join(map(repr, options)),
        lambda value: isinstance(value, str | None) and value in options,
    )


def instance(description: str, kind: Any) -> Rule:
    return Rule(description, lambda value: isinstance(value, kind))


COUNT = Rule("a positive integer", lambda value: isinstance(value, Integral) and int(value) > 0)
AMOUNT = Rule(
    "a number, 0 or more", lambda value: isinstance(value, Real) and 0 <= float(value) < math.inf
)
POSITIVE = Rule("a positive number", lambda value: AMOUNT.holds(value) and value > 0)
FLAG = instance("True or False", bool | np.bool_)
AUTO, NONE = one_of("auto"), one_of(None)
_SHARE = Rule("a fraction between 0 and 1", lambda value: POSITIVE.holds(value) and value < 1)

RULES = {
    "max_gap": Rule(
        "a fraction in [0, 1], such as 0.02", lambda value: AMOUNT.holds(value) and value <= 1
    ),
    "agg": one_of("max", "mean"),
    "selection_rate": NONE | _SHARE,
    "threshold": NONE | _SHARE,
    "confidence": NONE
    | Rule(
        "a fraction from 0.5 to 0.99", lambda value: AMOUNT.holds(value) and 0.5 <= value <= 0.99
    ),
    "correction": FLAG | one_of("known"),
    "cv": AUTO
    | Rule("an integer of 2 or more", lambda value: COUNT.holds(value) and value > 1)
    | _SHARE,
    "missing_attribute": one_of("raise", "ignore"),
    "class_weight": one_of(None, "balanced") | instance("a dict of label to weight", dict),
    "fairness_weight": AUTO | AMOUNT,
}


def check_parameters(parameters: Mapping[str, Any], rules: Mapping[str, Rule] = RULES) -> None:
    for name, value in parameters.items():
        if name in rules and not rules[name].holds(value):
            raise ValueError(f"{name} must be {rules[name].description}; got {value!r}.")
