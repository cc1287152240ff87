"""What each parameter of a network may be."""

from numbers import Integral

import numpy as np

from skfairdc.inputs._parameters import (
    AMOUNT,
    AUTO,
    COUNT,
    FLAG,
    NONE,
    POSITIVE,
    RULES,
    Rule,
    instance,
    one_of,
)
from skfairdc.nn.masks import INITS, PATTERNS
from skfairdc.nn.networks import AUGMENTATIONS
from skfairdc.nn.penalties import PENALTIES
from skfairdc.training import OPTIMIZERS, SCHEDULES, as_list

_COUNTS = Rule(
    "a sequence of them",
    lambda value: isinstance(value, list | tuple | np.ndarray) and all(map(COUNT.holds, value)),
)
_AUGMENTATION = one_of(*AUGMENTATIONS) | Rule("a function of a batch of images", callable)
NETWORK_RULES = RULES | {
    "penalty": one_of(*PENALTIES) | Rule("a function of a batch", callable),
    "remaining_ratio": Rule(
        "a fraction in (0, 1], such as 0.1", lambda value: POSITIVE.holds(value) and value <= 1
    ),
    "method": one_of("fairdisco", "dist_fair"),
    "n_components": COUNT,
    "init": one_of("auto", *INITS, None),
    "sparsity_pattern": one_of(*PATTERNS),
    "variant": one_of("scratch", "fine_tuned", "redrawn", "random", "trained"),
    "penalize": one_of("predictions", "features"),
    "feature_layer": NONE | instance("the name of a submodule", str),
    "dual_step": AMOUNT,
    "encoding": AUTO | NONE,
    "hidden_layer_sizes": AUTO | COUNT | _COUNTS,
    "module": one_of(None, "resnet18") | Rule("a torch module or its class", callable),
    "augment": Rule(
        f"{_AUGMENTATION.description}, a list of them, or None",
        lambda value: all(map(_AUGMENTATION.holds, as_list(value))),
    ),
    "max_epochs": AUTO | COUNT,
    "batch_size": AUTO | COUNT,
    "learning_rate": AUTO | POSITIVE,
    "weight_decay": AUTO | AMOUNT,
    "optimizer": one_of(*OPTIMIZERS) | Rule("a torch optimiser's class", callable),
    "lr_schedule": one_of(*SCHEDULES) | Rule("a function of the share of training done", callable),
    "callbacks": NONE | instance("a list of skorch callbacks", list | tuple),
    "warm_start": FLAG,
    "verbose": FLAG | instance("an integer", Integral),
}
