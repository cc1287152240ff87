"""Fair classifiers on gradient boosting. Each function fits one and returns its way to predict."""

from collections.abc import Callable
from typing import Any

import numpy as np
from common import Data, boosting, fit_quietly
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient
from oxonfair import DataDict, FairPredictor, group_metrics
from sklearn.model_selection import train_test_split

from skfairdc import DistanceCovarianceClassifier

Predict = Callable[[Data], np.ndarray]
MAX_GAP = 0.01


def ours(train: Data, constraints: str, seed: int, **parameters: object) -> Predict:
    model = DistanceCovarianceClassifier(
        constraints=constraints, max_gap=MAX_GAP, random_state=seed, **parameters
    )
    fit_quietly(model, train)
    return lambda test: model.predict(test.X)


def reduction(train: Data, constraints: str, seed: int, max_gap: float = MAX_GAP) -> Predict:
    # The bound is on each group's distance from the overall rate, so it is half the gap.
    kind = DemographicParity if constraints == "demographic_parity" else EqualizedOdds
    model = ExponentiatedGradient(boosting(train.X, seed), kind(difference_bound=max_gap / 2))
    model.fit(train.X, train.y, sensitive_features=train.z)
    return lambda test: model.predict(test.X, random_state=seed)


def thresholds(train: Data, constraints: str, seed: int, max_gap: float = MAX_GAP) -> Predict:
    tol = max_gap if constraints == "demographic_parity" else None  # which it alone supports
    model = ThresholdOptimizer(estimator=boosting(train.X, seed), constraints=constraints, tol=tol)
    model.fit(train.X, train.y, sensitive_features=train.z)
    return lambda test: model.predict(test.X, sensitive_features=test.z, random_state=seed)


def quartered(train: Data, seed: int) -> tuple[Data, Data]:
    """Rows to fit a model on, and a quarter that is held out to steer it."""
    parts = train_test_split(*train, random_state=seed, stratify=2 * train.y + train.z)
    return Data(*parts[::2]), Data(*parts[1::2])


def fair_predictor(train: Data, constraints: str, seed: int, max_gap: float) -> FairPredictor:
    fitted, held_out = quartered(train, seed)
    model = boosting(train.X, seed).fit(fitted.X, fitted.y)
    return around(model, fitted, held_out, constraints, seed, max_gap)


def around(
    model: Any, fitted: Data, held_out: Data, constraints: str, seed: int, max_gap: float
) -> FairPredictor:
    """Groups are inferred, and the thresholds are fitted on the rows that were held out."""
    groups = boosting(fitted.X, seed).fit(fitted.X, fitted.z)
    rows = DataDict(held_out.y, held_out.X, held_out.z)
    predictor = FairPredictor(model, rows, inferred_groups=groups)
    return predictor.fit(group_metrics.accuracy, getattr(group_metrics, constraints), max_gap)


def oxonfair(train: Data, constraints: str, seed: int, max_gap: float = MAX_GAP) -> Predict:
    model = fair_predictor(train, constraints, seed, max_gap)
    return lambda test: np.asarray(model.predict({"data": test.X}))
