"""Several estimators, cross-validated on the same folds."""

import time
from collections.abc import Mapping
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from skfairdc.estimators._folds import deal_folds
from skfairdc.estimators._foreign import addressed, seeded_clone
from skfairdc.inputs import (
    as_columns,
    as_inputs,
    check_missing_attribute,
    check_same_order,
    draw_seed,
    read_labels,
    read_sample,
    split_named_columns,
    take_rows,
)
from skfairdc.metrics import delta_dp, delta_eo
from skfairdc.metrics._scorer import needs_attribute, predict_with
from skfairdc.metrics._spreads import check_agg
from skfairdc.model_selection._fairlearn import adapted

_FIGURES = ["accuracy", "delta_dp", "delta_eo", "fit_time"]


def compare(
    estimators: Mapping[Any, Any],
    X: Any,
    y: Any,
    *,
    sensitive_features: Any,
    cv: Any = 5,
    n_jobs: int | None = None,
    agg: str = "max",
    sensitive_type: Any = "auto",
    missing_attribute: str = "raise",
    verbose: bool = True,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Cross-validate classifiers on the same folds, for accuracy, ΔDP, ΔEO and the time to fit.

    Parameters
    ----------
    estimators : dict of name to classifier
        This package's, scikit-learn's and fairlearn's, bare or as a Pipeline's last step. Each step
        that takes the attribute gets it, whether metadata routing is on or off.
    X, y, sensitive_features
        As for an estimator's ``fit``. A column named as the attribute is hidden from every model.
    cv : int, splitter or iterable of splits, default=5
        A number of shuffled folds, stratified by label and group. A splitter is given both as one
        code in place of ``y``.
    n_jobs : int, default=None
    agg, sensitive_type
        As in :func:`skfairdc.metrics.delta_dp`.
    missing_attribute : {"raise", "ignore"}, default="raise"
        "ignore" leaves rows with no attribute out of the gaps, and is set on every estimator that
        has this parameter.
    verbose : bool, default=True
        Show a progress bar.
    random_state : int, RandomState or None, default=0
        Of the folds, and of every estimator that has no seed of its own.

    Returns
    -------
    DataFrame
        A row for each name: the means ``accuracy``, ``delta_dp``, ``delta_eo`` and ``fit_time``,
        each with its ``_std`` over the folds; ``needs_attribute`` to predict; and ``error``. An
        estimator that fails in any fold has the message there, and NaN for its figures.
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError('estimators must be a dict of one or more, such as {"name": estimator}.')
    check_agg(agg)
    if sensitive_features is None:
        raise ValueError("compare needs sensitive_features: its values, or a column's name.")
    check_missing_attribute(missing_attribute)
    check_same_order(X=X, y=y, sensitive_features=sensitive_features)
    X, sensitive_features, _ = split_named_columns(as_inputs(X, documents=True), sensitive_features)
    options = sensitive_type, missing_attribute
    sample = read_sample(X, y, None, sensitive_features, *options, documents=True)
    assert sample.attribute is not None
    seed = draw_seed(random_state)
    splits = _splits(cv, X, read_labels(sample.y, "y")[0], sample.groups.codes, seed)

    columns = as_columns(sensitive_features, "sensitive_features")
    attribute = columns[0] if len(columns) == 1 else pd.concat(columns, axis=1)
    data = (
        X,
        sample.y,
        attribute.reset_index(drop=True).set_axis(getattr(X, "index", range(len(attribute)))),
        sample.groups,
        sample.frequencies,
    )
    models = [
        adapted(each, sensitive_type=sensitive_type, random_state=seed)
        for each in estimators.values()
    ]
    jobs = [
        delayed(_run)(model, data, split, seed, agg) for model, split in product(models, splits)
    ]
    done = Parallel(n_jobs, return_as="generator")(jobs)
    results = list(tqdm(done, total=len(jobs), unit="fit", disable=not verbose))

    rows = [
        _summary(results[place * len(splits) :][: len(splits)], needs_attribute(model))
        for place, model in enumerate(models)
    ]
    return pd.DataFrame(
        rows, index=pd.Index(list(estimators), name="estimator", tupleize_cols=False)
    )


def _splits(cv: Any, X: Any, labels: np.ndarray, groups: np.ndarray, seed: int) -> list[Any]:
    if not isinstance(cv, Integral):
        return list(check_cv(cv).split(X, labels * (groups.max() + 1) + groups))
    if not 2 <= int(cv) <= len(labels):
        raise ValueError(f"cv must be from 2 to the number of rows; got {cv}.")
    folds = deal_folds(labels, groups, int(cv), seed)
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(cv)]


def _run(model: Any, data: tuple[Any, ...], split: Any, seed: int, agg: str) -> list[float] | str:
    """The figures of one fold, or what went wrong."""
    (X, y, attribute, groups, known), (train, test) = data, split
    try:
        model = seeded_clone(model, seed)
        if known is not None:
            names = [name for name in model.get_params() if name.endswith("missing_attribute")]
            model.set_params(**dict.fromkeys(names, "ignore"))
        given = dict.fromkeys(_keywords(model), attribute.iloc[train])
        start = time.perf_counter()
        model.fit(take_rows(X, train), y[train], **given)
        seconds = time.perf_counter() - start
        decisions = predict_with(model, take_rows(X, test), attribute.iloc[test])
        named = pd.Categorical.from_codes(groups.codes[test], list(map(repr, groups.names)))
        weights = None if known is None else known[test]
        gaps = [
            gap(y[test], decisions, sensitive_features=named, sample_weight=weights, agg=agg)
            for gap in (delta_dp, delta_eo)
        ]
        return [float(np.mean(y[test] == decisions)), *gaps, seconds]
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _keywords(model: Any) -> list[str]:
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(model).consumes("fit", ["sensitive_features"]))
    return addressed(model, "sensitive_features")


def _summary(folds: list[Any], needs: bool) -> dict[str, Any]:
    error = next((fold for fold in folds if isinstance(fold, str)), None)
    figures = np.array(folds) if error is None else np.full((1, len(_FIGURES)), np.nan)
    row: dict[str, Any] = {}
    for name, values in zip(_FIGURES, figures.T, strict=True):
        row |= {name: values.mean(), f"{name}_std": values.std()}
    return row | {"needs_attribute": needs, "error": error}
