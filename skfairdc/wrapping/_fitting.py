"""Fitting other people's estimators, whether metadata routing is on or off."""

import inspect
from collections.abc import Callable
from typing import Any

from sklearn import clone, config_context
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline


def takes(method: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(method).parameters


def seeded_clone(estimator: Any, seed: int) -> Any:
    """A clone in which every ``random_state`` that was None is ``seed``."""
    estimator = clone(estimator)
    if isinstance(estimator, FrozenEstimator):
        return estimator
    parameters = estimator.get_params().items()
    unseeded = [
        name for name, value in parameters if name.endswith("random_state") and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))


def addressed(estimator: Any, name: str) -> list[str]:
    """With routing off, the keywords by which ``fit`` hands ``name`` to any step that takes it."""
    if isinstance(estimator, Pipeline):
        return [f"{step}__{key}" for step, part in estimator.steps for key in addressed(part, name)]
    if isinstance(estimator, FrozenEstimator) or not hasattr(estimator, "fit"):
        return []
    if takes(estimator.fit, name):
        return [name]
    return addressed(estimator.estimator, name) if is_search(estimator) else []


def is_search(estimator: Any) -> bool:
    return hasattr(estimator, "cv") and hasattr(estimator, "estimator")


def _final_step(estimator: Any) -> Any:
    """What must take the weights for the labels to be weighted, within Pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return _final_step(estimator[-1])
    if isinstance(estimator, FrozenEstimator) or takes(estimator.fit, "sample_weight"):
        return estimator
    return _final_step(estimator.estimator) if is_search(estimator) else estimator


def takes_weights(estimator: Any) -> bool:
    if isinstance(estimator, TunedThresholdClassifierCV):
        return False  # it hands them on only with routing on
    return takes(_final_step(estimator).fit, "sample_weight")


def fit_weighted(estimator: Any, X: Any, y: Any, sample_weight: Any, **parameters: Any) -> Any:
    """``parameters`` are named as they are with routing off."""
    keys = []
    if sample_weight is not None:
        keys, final = addressed(estimator, "sample_weight"), _final_step(estimator)
        if not (isinstance(final, FrozenEstimator) or takes_weights(final)):
            raise ValueError(f"{final!r} takes no sample_weight. Drop the weights, or change it.")
    with config_context(enable_metadata_routing=False):
        return estimator.fit(X, y, **dict.fromkeys(keys, sample_weight), **parameters)
