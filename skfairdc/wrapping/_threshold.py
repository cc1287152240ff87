"""The operating point of a classifier that does not simply choose its most probable class."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skfairdc.inputs import Table, take_rows

_NAMES = "best_threshold_", "threshold_", "threshold"
_LEVELS = np.linspace(0, 1, 201)
_HAIR = 1e-9  # scikit-learn selects a row that is exactly at the threshold


def own_threshold(model: Any, X: Table, probabilities: np.ndarray, label: Any) -> float | None:
    """The probability of ``label`` above which the model chooses it; None if that is one half.

    It is the threshold that the model declares if its decisions on ``X`` bear that out, and
    otherwise the one that selects as many of those rows.
    """
    rows = _spread_out(probabilities)
    chosen, probabilities = (
        np.asarray(model.predict(take_rows(X, rows))) == label,
        probabilities[rows],
    )
    declared = _declared(model)
    candidates = (
        [0.5] if declared is None else [declared, 1 - declared, expit(declared), expit(-declared)]
    )
    for candidate in candidates:
        for threshold in (candidate - _HAIR, candidate + _HAIR):
            if 0 < threshold < 1 and np.array_equal(probabilities > threshold, chosen):
                return None if candidate == 0.5 else float(threshold)
    ascending = np.concatenate([[0], np.sort(probabilities), [1]])
    rejected = np.count_nonzero(~chosen)
    return float(ascending[rejected : rejected + 2].mean().clip(_HAIR, 1 - _HAIR))


def _spread_out(probabilities: np.ndarray) -> np.ndarray:
    """A few rows, at even steps of the probability and of its rank."""
    order = probabilities.argsort()
    places = np.r_[probabilities[order].searchsorted(_LEVELS), _LEVELS * len(order)].astype(int)
    return np.unique(order[places.clip(max=len(order) - 1)])


def _declared(model: Any) -> float | None:
    if isinstance(model, FrozenEstimator):
        return _declared(model.estimator)
    if isinstance(model, Pipeline):
        return _declared(model[-1])
    if hasattr(model, "best_estimator_"):
        return _declared(model.best_estimator_)
    values = (getattr(model, name, None) for name in _NAMES)
    return next((float(value) for value in values if isinstance(value, float | int)), None)
