"""Signs that a classifier is not wrapped as its owner meant."""

from typing import Any

import numpy as np
from sklearn import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skfairdc._warnings import warn


def warn_if_retrained(estimator: Any) -> None:
    if _is_fitted(estimator) and not _is_fitted(clone(estimator)):
        warn(
            "estimator is already fitted, but copies of it will be trained afresh on these rows. "
            "To keep it as it is, wrap it in sklearn.frozen.FrozenEstimator."
        )


def warn_if_memorised(probabilities: np.ndarray, labels: np.ndarray) -> None:
    """On its own training rows a flexible model errs far less than it expects to, or never."""
    errors = np.mean(probabilities.argmax(0) != labels)
    expected = 1 - probabilities.max(0).mean()
    if len(labels) >= 100 and (errors == 0 or errors < min(expected / 2, 0.05)):
        warn(
            f"The frozen estimator is right on {1 - errors:.1%} of these rows, so they may be its "
            "own training rows. If so, gap_ is too low and the gap will not hold. Give fit rows "
            "that it has not seen."
        )


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
