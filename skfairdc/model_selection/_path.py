"""The whole trade-off between accuracy and the gap."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.parallel import Parallel, delayed

from skfairdc.constraints import Parity
from skfairdc.constraints._named import NAMES, SCORE_PARITY, as_constraints
from skfairdc.estimators._steered import BaseSteered, FitRows
from skfairdc.inputs import check_parameters
from skfairdc.model_selection._figures import favourable_class, usefulness
from skfairdc.steering import Outcome

_MAX_GAPS = np.linspace(0.01, 0.2, 20).round(2).tolist()
_COLUMNS = {"gap": ["max_gap"], "ratio": ["min_ratio"], "bound": ["at_least", "at_most"]}
_MIN_RATIOS = np.linspace(0.5, 0.95, 10).round(2).tolist()


@dataclass(frozen=True)
class FairnessPath:
    """What :func:`fairness_path` returns.

    Attributes
    ----------
    estimators : list
        Fitted, in the order asked for. Each has its own ``constraints_``.
    table : DataFrame
        A row for each: what was varied; then, as estimated for new rows, ``accuracy`` (``r2`` for a
        regressor) and, under an ``objective``, the mean ``payoff``; the widest ``gap``, the least
        ``ratio`` and the tightest ``bound``, where there are such constraints, each with a 95%
        interval such as ``gap_low`` to ``gap_high``; ``changed_share``; whether every constraint
        ``holds``; and for a favourable class ``selection_rate``, ``recall`` and ``auc``.
    """

    estimators: list[Any]
    table: pd.DataFrame


def fairness_path(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sensitive_features: Any,
    max_gaps: Iterable[float] | None = None,
    min_ratios: Iterable[float] | None = None,
    constraints: Iterable[Any] | None = None,
    fairness_weights: Iterable[float] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    sensitive_features_val: Any = None,
    groups_val: Any = None,
    n_jobs: int | None = None,
) -> FairnessPath:
    """Fit a copy of ``estimator`` for each gap, ratio, set of constraints or weight of the penalty.

    Each copy equals what its own ``fit`` would give. Copies that differ only in their bounds share
    their trainings. Each weight needs its own network, and without validation rows four more,
    cross-fitted, so that the table never shows training rows' figures.

    Parameters
    ----------
    estimator : one of this package's classifiers or its regressor
        It is left as it is.
    X, y, sensitive_features, sample_weight, groups
        As for its ``fit``.
    X_val, y_val, sensitive_features_val, groups_val
        As for its ``fit``.
    max_gaps : iterable of float, default=None
        For each of the estimator's constraints that is a gap or, if none is, for each parity. By
        default 0.01, 0.02, …, 0.2.
    min_ratios : iterable of float, default=None
        Likewise for each ratio. By default, if it has no gap, 0.5, 0.55, …, 0.95.
    constraints : iterable, default=None
        Values for its ``constraints``.
    fairness_weights : iterable of float, default=None
        Numeric weights, for a network. Give at most one of these four.
    n_jobs : int, default=None
        How many weights train at once, through joblib.
    """
    if not isinstance(estimator, BaseSteered):
        raise TypeError(
            f"estimator must be one of skfairdc's classifiers or its regressor; got {estimator!r}. "
            "For a Pipeline, transform X first and pass the last step."
        )
    options = {
        "max_gap": max_gaps,
        "min_ratio": min_ratios,
        "constraints": constraints,
        "fairness_weight": fairness_weights,
    }
    name, values = _varied(estimator, options)
    settings = [_parameters(estimator, name, value) for value in values]

    shared = clone(estimator).set_params(**settings[0])
    if hasattr(shared, "fairness_weight"):
        # Any weight but 0 requires the attribute, which the table needs even for a weight of 0.
        shared.set_params(fairness_weight=1 if name == "fairness_weight" else "auto")
    validation = X_val, y_val, sensitive_features_val, groups_val
    read = shared._read_rows(X, y, sample_weight, sensitive_features, groups, validation)
    learners: dict[str, Any] = {}
    models = [copy.copy(shared).set_params(**each) for each in settings]
    if name == "fairness_weight":
        points = Parallel(n_jobs)(delayed(_point)(model, read, learners) for model in models)
    else:
        points = [_point(model, read, learners) for model in models]
    rows = [{name: value} | figures for value, (_, figures) in zip(values, points, strict=True)]
    return FairnessPath([model for model, _ in points], pd.DataFrame(rows))


def _varied(estimator: Any, options: dict[str, Any]) -> tuple[str, list[Any]]:
    for name, values in options.items():
        if values is not None and (isinstance(values, str) or not isinstance(values, Iterable)):
            raise ValueError(
                f"{name.removesuffix('s')}s must be a list with a value for each model; got "
                f"{values!r}."
            )
    given = {name: list(values) for name, values in options.items() if values is not None}
    if len(given) > 1:
        raise ValueError(
            "Give max_gaps, min_ratios, constraints or fairness_weights, not both or more."
        )
    if not given:
        kinds = {_kind(each) for each in _constraints_of(estimator)}
        return ("min_ratio", _MIN_RATIOS) if "max_gap" not in kinds else ("max_gap", _MAX_GAPS)
    ((name, values),) = given.items()
    if not values or (name != "constraints" and any(isinstance(each, str) for each in values)):
        raise ValueError(f"{name.removesuffix('s')}s must be one or more numbers; got {values}.")
    for value in values:
        check_parameters({name: value})
    return name, values


def _constraints_of(estimator: Any) -> list[Any]:
    return as_constraints(getattr(estimator, "constraints", "demographic_parity"))


def _kind(constraint: Any) -> str:
    return "max_gap" if isinstance(constraint, str) else next(iter(constraint.bounds))


def _parameters(estimator: Any, name: str, value: Any) -> dict[str, Any]:
    """What to set on the estimator for one point of the path."""
    listed = _constraints_of(estimator)
    if name == "fairness_weight" and not hasattr(estimator, name):
        raise ValueError("Only a network has fairness_weights. Vary max_gaps or min_ratios.")
    are_names = all(isinstance(each, str) for each in listed)
    if name in ("constraints", "fairness_weight") or (name == "max_gap" and are_names):
        return {name: value}

    parities = [each for each in listed if isinstance(each, str | Parity)]
    if not is_classifier(estimator) or not parities:
        raise ValueError(f"The estimator has no constraint that takes a {name}. Vary another.")
    varied = [each for each in parities if _kind(each) == name] or parities
    constraints = []
    for each in listed:
        constraints += _with_bound(each, name, value) if each in varied else [each]
    has_names = any(isinstance(each, str) for each in constraints)
    return {"constraints": constraints} | ({name: value} if name == "max_gap" and has_names else {})


def _with_bound(parity: str | Parity, name: str, value: float) -> list[Any]:
    """The same rates under another ``max_gap`` or ``min_ratio``."""
    if isinstance(parity, Parity):
        bounds: dict[str, Any] = {"max_gap": None, "min_ratio": None, name: value}
        return [replace(parity, **bounds)]
    if name == "max_gap":
        return [parity]  # a name takes the estimator's
    if parity == SCORE_PARITY:
        raise ValueError(f'"{parity}" takes no ratio. Vary max_gaps.')
    rates = ["tpr", "fpr"] if parity == "equalized_odds" else [NAMES[parity]]
    return [Parity(rate, min_ratio=value) for rate in rates]


def _point(model: Any, rows: FitRows, learners: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    outcome: Outcome = model._fit_rows(rows, learners, always_measures=True)
    score = np.nan if outcome.score is None else outcome.score
    figures: dict[str, Any] = {"accuracy" if is_classifier(model) else "r2": score}
    held_out = outcome.held_out
    if held_out.earnings is not None:
        figures["payoff"] = np.nan if outcome.score is None else outcome.merit
    for column, kinds in _COLUMNS.items():
        if own := [each for each in outcome.findings if each.kind in kinds]:
            worst = max(own, key=lambda each: each.excess)
            figures |= {
                column: worst.expected,
                f"{column}_low": worst.low,
                f"{column}_high": worst.high,
            }
    figures |= {
        "changed_share": outcome.changed_share,
        "holds": all(each.holds for each in outcome.findings),
    }
    classes = model.classes_.tolist() if is_classifier(model) else []
    if classes and (label := favourable_class(classes, model.pos_label)) is not None:
        code, logits = classes.index(label), held_out.out_of_fold(outcome.correction)
        is_positive = None if held_out.targets is None else held_out.targets == code
        leads = logits[code] - np.logaddexp.reduce(np.delete(logits, code, axis=0))
        figures |= usefulness(is_positive, outcome.predictions == code, leads, held_out.weights)
    return model, figures
