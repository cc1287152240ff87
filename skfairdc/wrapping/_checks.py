"""Signs that a classifier is not wrapped as its owner meant."""

from typing import Any

import numpy as np
from sklearn import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skfairdc._warnings import warn
from skfairdc.wrapping._fitting import takes_weights


def check_is_estimator(model: Any, name: str) -> None:
    inner = _innermost(model)
    if isinstance(inner, type):
        raise ValueError(f"{name} must be an instance, not a class: {inner.__name__}().")
    if not (hasattr(inner, "fit") and hasattr(inner, "__sklearn_tags__")):
        raise ValueError(
            f"{name} must be a scikit-learn classifier; got a {type(inner).__name__}. For a native "
            "booster, use its library's own, such as XGBClassifier (whose load_model reads a saved "
            "booster) or LGBMClassifier. Or write a subclass of ClassifierMixin and BaseEstimator "
            "with fit, predict_proba and classes_. Put a fitted one in FrozenEstimator."
        )


def check_classifier(model: Any, name: str) -> None:
    """Refuse what cannot give probabilities, either as it is or as copies that are fitted here."""
    check_is_estimator(model, name)
    inner = _innermost(model)
    if (kind := get_tags(inner).estimator_type) not in (None, "classifier"):
        raise ValueError(f"{name} must be a classifier, and {inner!r} is a {kind}. Change it.")
    if not hasattr(model, "predict_proba"):
        raise ValueError(f"{inner!r} has no predict_proba. Wrap it in CalibratedClassifierCV.")
    if isinstance(model, FrozenEstimator) and getattr(model, "classes_", None) is None:
        raise NotFittedError(
            f"{name} is frozen, and has no classes_. Fit it first, or leave FrozenEstimator out."
        )
    try:
        clone(model)
    except (RuntimeError, TypeError) as error:
        raise ValueError(
            f"{name} cannot be cloned, so copies of it cannot be fitted ({error}). Give a list "
            "among its parameters, such as CatBoost's cat_features, as a tuple, and its "
            "monotone_constraints as a string. Or fit it on other rows, and put it in "
            "FrozenEstimator."
        ) from error


def check_refittable(model: Any) -> None:
    last = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(last, FrozenEstimator):
        cause = "estimator is frozen. Leave FrozenEstimator out"
    elif not takes_weights(model):
        cause = f"{_innermost(model)!r} takes no sample_weight. Choose a classifier that does"
    else:
        return
    raise ValueError(
        f"correction=False fits the classifier again on weighted rows, and {cause}, or set "
        'correction to True or "known".'
    )


def _innermost(model: Any) -> Any:
    if isinstance(model, FrozenEstimator):
        return _innermost(model.estimator)
    return _innermost(model[-1]) if isinstance(model, Pipeline) else model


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
