"""The whole trade-off between accuracy and the gap."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone, is_classifier
from sklearn.utils.parallel import Parallel, delayed

from skfairdc.estimators._base import BaseNetwork
from skfairdc.estimators._fitting import Fitting
from skfairdc.estimators._parameters import check_parameters
from skfairdc.estimators._stack import can_stack, train_stacked
from skfairdc.training import default_modes, serial_numpy

_MAX_GAPS = np.linspace(0.01, 0.2, 20).round(2).tolist()


@dataclass(frozen=True)
class FairnessPath:
    """What :func:`fairness_path` returns.

    Attributes
    ----------
    estimators : list
        Fitted, in the order asked for.
    table : DataFrame
        A row for each: ``max_gap`` or ``fairness_weight``; then, as estimated for new rows,
        ``accuracy`` (``r2`` for a regressor), ``gap``, its 95% interval ``gap_low`` and
        ``gap_high``, and ``changed_share``.
    """

    estimators: list[Any]
    table: pd.DataFrame


def fairness_path(
    estimator: BaseNetwork,
    X: Any,
    y: Any,
    *,
    sensitive_features: Any,
    max_gaps: Iterable[float] | None = None,
    fairness_weights: Iterable[float] | None = None,
    sample_weight: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    sensitive_features_val: Any = None,
    n_jobs: int | None = None,
) -> FairnessPath:
    """Fit a copy of ``estimator`` for each gap, or for each weight of the penalty.

    Each copy equals what its own ``fit`` would give. All gaps share one training, and differ only
    in their multipliers. Each weight needs its own network, and without validation rows four more,
    cross-fitted, so that the table never shows training rows' figures. On a GPU the built-in
    networks of all weights train side by side, which equals separate fits up to rounding.

    Parameters
    ----------
    estimator : one of this package's network estimators
        It is left as it is.
    X, y, sensitive_features, sample_weight, X_val, y_val, sensitive_features_val
        As for its ``fit``.
    max_gaps : iterable of float, default=None
        By default 0.01, 0.02, …, 0.2.
    fairness_weights : iterable of float, default=None
        Numeric weights, in place of gaps.
    n_jobs : int, default=None
        How many weights train at once, through joblib.
    """
    if not isinstance(estimator, BaseNetwork):
        raise TypeError(
            f"estimator must be one of skfairdc's network estimators; got {estimator!r}. For a "
            "Pipeline, transform X first and pass the last step."
        )
    if max_gaps is not None and fairness_weights is not None:
        raise ValueError("Give max_gaps or fairness_weights, not both.")
    if fairness_weights is None:
        name, values = "max_gap", list(_MAX_GAPS if max_gaps is None else max_gaps)
    else:
        name, values = "fairness_weight", list(fairness_weights)
    if not values or any(isinstance(value, str) for value in values):
        raise ValueError(f"{name}s must be one or more numbers; got {values}.")
    for value in values:
        check_parameters({name: value})

    # Any weight but 0 has the attribute read, which the table needs even for a weight of 0.
    shared = clone(estimator).set_params(fairness_weight="auto" if name == "max_gap" else 1)
    validation = X_val, y_val, sensitive_features_val
    with serial_numpy(), default_modes():
        fitting = shared._start(X, y, sample_weight, sensitive_features, *validation)
        if name == "fairness_weight" and _is_worth_stacking(fitting.device) and can_stack(fitting):
            train_stacked(fitting, values)
    if name == "max_gap" or fitting.networks:  # what is left to do shares one training
        points = [_point(fitting, name, value) for value in values]
    else:
        points = Parallel(n_jobs)(delayed(_point)(fitting, name, value) for value in values)
    estimators, rows = map(list, zip(*points, strict=True))
    score = "accuracy" if is_classifier(estimator) else "r2"
    columns = [name, score, "gap", "gap_low", "gap_high", "changed_share"]
    return FairnessPath(estimators, pd.DataFrame(rows, columns=columns))


def _point(fitting: Fitting, name: str, value: float) -> tuple[Any, list[float]]:
    model = copy.copy(fitting.estimator).set_params(**{name: value})
    with serial_numpy(), default_modes():
        report = model._finish(fitting) or fitting.cross_validated(value).report()
    gaps = report.estimate.gap, *report.estimate.interval
    return model, [value, report.score, *gaps, report.changed_share]


def _is_worth_stacking(device: torch.device) -> bool:
    return device.type != "cpu"
