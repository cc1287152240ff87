"""Fitting other people's estimators, whether metadata routing is on or off."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted

from skfairdc._warnings import warn
from skfairdc.inputs import Table, is_documents, is_free_text, is_quantity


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
    return (
        addressed(estimator.estimator, name)
        if hasattr(estimator, "cv") and hasattr(estimator, "estimator")
        else []
    )


def fit_weighted(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    keys = [] if sample_weight is None else addressed(estimator, "sample_weight")
    if sample_weight is not None and not keys and not isinstance(estimator, FrozenEstimator):
        raise ValueError(f"{estimator!r} takes no sample_weight. Drop the weights, or change it.")
    with config_context(enable_metadata_routing=False):
        return estimator.fit(X, y, **dict.fromkeys(keys, sample_weight))


def document_model(X: Table) -> Pipeline | None:
    """A classifier for documents, or for a frame that has a column of them; or else None."""
    classifier = LogisticRegression(max_iter=1000)
    if is_documents(X):
        words = (
            [DictVectorizer(), MaxAbsScaler()] if isinstance(X[0], dict) else [TfidfVectorizer()]
        )
        return make_pipeline(*words, classifier)
    columns = dict(X.items()) if isinstance(X, pd.DataFrame) else {}
    texts = [
        name for name, values in columns.items() if is_free_text(values) and not values.hasnans
    ]
    if not texts:
        return None
    numbers = [name for name, values in columns.items() if values.dtype.kind in "iuf"]
    others = [name for name in columns if name not in texts and not is_quantity(columns[name])]
    encoder = make_column_transformer(
        *((TfidfVectorizer(), name) for name in texts),
        (make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), others),
    )
    return make_pipeline(encoder, classifier)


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
