"""What the later stages of training do."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from skfairdc import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
    FairNetClassifier,
    FairProjectionClassifier,
    FairScratchTicketClassifier,
)
from skfairdc.constraints import Bound, Parity
from skfairdc.metrics import delta_dp, delta_ks


def fit(data, kind=DistanceCovarianceClassifier, y=None, **parameters):
    is_named = isinstance(parameters.get("constraints", ""), str)
    model = kind(**({"max_gap": 0.05} if is_named else {}) | {"random_state": 0} | parameters)
    return model.fit(data.X, data.y if y is None else y, sensitive_features=data.z)


def distance(model, X, z):
    return delta_ks(z, model.predict_proba(X)[:, 1], sensitive_features=z)


@pytest.fixture(scope="module")
def crowd(draw):
    return draw(12_000, seed=2)


def test_the_penalty_does_most_of_the_work_on_adult(adult):
    model = fit(adult, max_gap=0.02)
    assert roc_auc_score(adult.y_test, model.predict_proba(adult.X_test)[:, 1]) > 0.88
    assert distance(model, adult.X_test, adult.z_test) < 0.1


@pytest.mark.parametrize("kind", [DistanceCovarianceClassifier, FairScratchTicketClassifier])
def test_the_weight_follows_the_gap_that_is_asked(adult, kind):
    tight, loose = (fit(adult, kind, max_gap=gap) for gap in (0.05, 0.9))
    assert loose.fairness_weight_ == 0
    weights = tight.history_[:, "fairness_weight"]
    assert weights[0] == 0 < 1 < weights[-1]
    assert weights[-1] == tight.fairness_weight_


@pytest.mark.parametrize(
    ("constraint", "options"),
    [
        (Parity("selection_rate", max_gap=0.05), {}),
        (Parity("selection_rate", max_gap=0.05), {"threshold": 0.7, "class_weight": {1: 2}}),
        (Parity("selection_rate", min_ratio=0.8), {"selection_rate": 0.2}),
        (Parity("selection_rate", min_ratio=0.8), {"selection_rate": 0.02}),
        (Parity("selection_rate", max_gap=0.08), {"confidence": 0.9}),
        (Parity("tpr", max_gap=0.04), {"kind": FairNetClassifier, "penalty": "logistic"}),
        (Bound("tpr", by=0, at_least=0.92), {}),
    ],
    ids=str,
)
def test_constraints_hold_with_nothing_that_predicts_the_group(crowd, unseen, constraint, options):
    model, corrected = (
        fit(crowd, constraints=constraint, correction=each, **options) for each in (False, True)
    )
    assert model.module_.head.weight.numel() == 0
    decisions = model.predict(unseen.X)
    expected, low, high, holds = model.constraints_.loc[0, ["expected", "low", "high", "holds"]]
    assert holds
    reached = constraint(unseen.y, decisions, sensitive_features=unseen.z)
    assert reached == pytest.approx(expected, abs=high - low)
    assert model.score(unseen.X, unseen.y) > corrected.score(unseen.X, unseen.y) - 0.02
    if "selection_rate" in options:
        assert decisions.mean() == pytest.approx(options["selection_rate"], abs=0.015)


def test_a_regressor_needs_no_inferred_group(crowd, unseen):
    model = fit(crowd, DistanceCovarianceRegressor, crowd.merit, max_gap=0.1, correction=False)
    assert delta_ks(unseen.y, model.predict(unseen.X), sensitive_features=unseen.z) < 0.135
    assert model.score(unseen.X, unseen.merit) > 0.5


def projection(**parameters):
    linear = LogisticRegression()
    return FairProjectionClassifier(linear, group_estimator=linear, **parameters)


@pytest.mark.parametrize("kind", [DistanceCovarianceClassifier, projection])
def test_score_parity_holds_for_every_top_k(crowd, unseen, kind):
    model = fit(crowd, kind, constraints="score_parity")
    scores = model.predict_proba(unseen.X)[:, 1]
    assert model.gap_ == pytest.approx(0.05, abs=0.01)
    for cut in np.quantile(scores, [0.05, 0.3, 0.6, 0.9]):
        assert delta_dp(unseen.y, scores > cut, sensitive_features=unseen.z) < 0.085
    assert roc_auc_score(unseen.y, scores) > 0.87
    assert scores.mean() == pytest.approx(unseen.y.mean(), abs=0.03)


@pytest.mark.parametrize("kind", [DistanceCovarianceClassifier, projection])
def test_score_parity_takes_a_budget(crowd, unseen, kind):
    model = fit(crowd, kind, constraints="score_parity", selection_rate=0.1)
    decisions = model.predict(unseen.X)
    assert decisions.mean() == pytest.approx(0.1, abs=0.015)
    assert_array_equal(decisions, model.predict_proba(unseen.X)[:, 1] > model.threshold_)


def test_score_parity_stands_alone_and_is_for_two_classes(few):
    with pytest.raises(ValueError, match="other constraints"):
        fit(few, constraints=["score_parity", "equal_opportunity"])
    with pytest.raises(ValueError, match="two classes"):
        fit(few, y=np.arange(300) % 3, constraints="score_parity")
