"""The models that can be audited."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from skfairdc.estimators._steered import BaseSteered


def check_model(model: Any) -> None:
    if not isinstance(model, BaseSteered):
        raise TypeError(
            "model must be one of skfairdc's classifiers, or its regressor; got a "
            f"{type(model).__name__}. Of a search, pass best_estimator_. Of a Pipeline, pass the "
            "last step, and the rows as the other steps transform them."
        )
    check_is_fitted(model)
