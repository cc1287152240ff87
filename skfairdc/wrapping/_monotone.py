"""The columns in which a model declares that it is monotone, and hiding them from another.

A correction adds a term in the inferred group. If that inference read such a column, a worse value
in it could earn a better decision.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from skfairdc.inputs import Table, as_dense, take_rows

# scikit-learn's name, that of LightGBM, XGBoost and CatBoost, and LightGBM's other spellings.
_NAMES = "monotonic_cst", "monotone_constraints", "monotone_constraint", "mc"
_INNER = "best_estimator_", "estimator_", "estimator"
_PROBED_ROWS = 200


def monotone_columns(model: Any, X: Table) -> list[int]:
    """Their positions in ``X``, which a fitted ``model`` takes. Documents are one column."""
    if isinstance(model, Pipeline) and len(model) > 1:
        return _feeding(model, take_rows(X, slice(None, None, 1 + X.shape[0] // _PROBED_ROWS)))
    if declared := _declared(model):
        names = list(getattr(X, "columns", ()))
        return sorted(names.index(key) if key in names else int(key) for key in declared)
    inner = _inner(model)
    return [] if inner is None else monotone_columns(inner, X)


def _inner(model: Any) -> Any:
    if isinstance(model, Pipeline):
        return model[-1]
    if "calibrated_classifiers_" in vars(model):
        return model.calibrated_classifiers_[0].estimator
    return next((vars(model)[name] for name in _INNER if name in vars(model)), None)


def _declared(model: Any) -> list[Any]:
    """The names or positions that have a direction, in any of the libraries' notations."""
    parameters = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    values = (parameters.get(name, getattr(model, name, None)) for name in _NAMES)
    given: Any = next((each for each in values if each is not None), {})
    if isinstance(given, str):
        pairs = re.findall(r"\s*([^,:]+?)\s*:\s*(-?\d)", given)
        given = dict(pairs) or re.findall(r"-?\d", given)
    items = given.items() if isinstance(given, dict) else enumerate(given)
    return [key for key, direction in items if int(direction)]


def _feeding(pipeline: Pipeline, X: Table) -> list[int]:
    """The columns whose values reach the last step's monotone ones, found by holding them fixed."""
    inner = pipeline
    while inner is not None and not _declared(inner):
        inner = _inner(inner)
    if inner is None:
        return []
    if X.ndim == 1:
        return [0]
    transformed = pipeline[:-1].transform(X)
    places = monotone_columns(pipeline[-1], transformed)

    def read(X: Table) -> pd.DataFrame:
        features = pipeline[:-1].transform(X)
        is_frame = hasattr(features, "iloc")
        return features.iloc[:, places] if is_frame else pd.DataFrame(as_dense(features[:, places]))

    def among(columns: list[int]) -> list[int]:
        if read(held_fixed(X, usual_values(X, columns))).equals(usual):
            return []
        half = len(columns) // 2
        return among(columns[:half]) + among(columns[half:]) if half else columns

    usual = read(X)
    return among(list(range(X.shape[1])))


def usual_values(X: Table, columns: list[int]) -> dict[int, Any]:
    """Each column's median, taken from among its own values, or its first if they have no order."""
    if sparse.issparse(X):
        return dict.fromkeys(columns, 0)
    found = {}
    for place in columns:
        values = pd.Series(
            X.iloc[:, place] if isinstance(X, pd.DataFrame) else X[:, place]
        ).dropna()
        values = values.sort_values() if values.dtype.kind in "biuf" else values
        found[place] = values.iloc[[len(values) // 2]].tolist()[0] if len(values) else np.nan
    return found


def held_fixed(X: Table, values: dict[int, Any]) -> Table:
    """A copy in which the columns at some positions have one value each."""
    if not values:
        return X
    if sparse.issparse(X):
        return X @ sparse.diags_array(~np.isin(np.arange(X.shape[1]), list(values)), dtype=X.dtype)
    X = X.copy()
    for place, value in values.items():
        if isinstance(X, pd.DataFrame):
            X.isetitem(place, pd.Series(value, X.index, X.dtypes.iloc[place]))
        else:
            X[:, place] = value
    return X
