"""Under correction=False, the one classifier in estimators_ holds the constraints by itself."""

import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfairdc import FairProjectionClassifier, Payoff, ScoreColumn
from skfairdc.constraints import Bound, Parity
from skfairdc.metrics import delta_dp, delta_ks
from skfairdc.model_selection import fairness_path

GAP, RATIO = Parity("selection_rate", max_gap=0.05), Parity("selection_rate", min_ratio=0.8)
LINEAR = make_pipeline(StandardScaler(), LogisticRegression())
BOOSTER = LGBMClassifier(n_estimators=30, num_leaves=8, learning_rate=0.2, n_jobs=1, verbose=-1)


@pytest.fixture(scope="module")
def crowd(draw):
    return draw(16_000, seed=2)


def wrap(estimator, **parameters):
    usual = {"correction": False, "group_estimator": LogisticRegression(), "random_state": 0}
    return FairProjectionClassifier(estimator, **usual | parameters)


def fit(data, estimator, y=None, **parameters):
    y = data.y if y is None else y
    return wrap(estimator, **parameters).fit(data.X, y, sensitive_features=data.z)


@pytest.mark.parametrize("estimator", [LINEAR, BOOSTER], ids=["linear", "booster"])
@pytest.mark.parametrize(
    ("constraint", "options"),
    [
        (GAP, {}),
        (GAP, {"threshold": 0.7}),
        (GAP, {"class_weight": {1: 3}}),
        (GAP, {"objective": Payoff(tp=1, fp=-3)}),
        (RATIO, {"selection_rate": 0.2}),
        (RATIO, {"selection_rate": 0.2, "objective": Payoff(tp=1, fp=-3), "confidence": 0.9}),
        (Parity("tpr", max_gap=0.05), {}),
        (Bound("tpr", at_least=0.95), {}),
    ],
    ids=str,
)
def test_its_own_decisions_hold_and_are_as_good_as_corrected_ones(
    crowd, unseen, estimator, constraint, options
):
    model, corrected = (
        fit(crowd, estimator, constraints=constraint, correction=each, **options)
        for each in (False, True)
    )
    (own,) = model.estimators_
    assert type(own) is type(estimator)
    assert model.group_estimators_ == []
    decisions = own.predict(unseen.X)
    if hasattr(model, "threshold_"):
        decisions = (own.predict_proba(unseen.X)[:, 1] > model.threshold_).astype(int)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(unseen.X), decisions)
    expected, low, high, holds = model.constraints_.loc[0, ["expected", "low", "high", "holds"]]
    assert holds
    reached = constraint(unseen.y, decisions, sensitive_features=unseen.z)
    assert reached == pytest.approx(expected, abs=high - low)
    assert np.mean(decisions == corrected.predict(unseen.X)) > 0.93


def test_the_evidence_is_counted_on_that_very_model(crowd, people):
    given = {"X_val": people.X, "y_val": people.y, "sensitive_features_val": people.z}
    model = wrap(BOOSTER, max_gap=0.05).fit(crowd.X, crowd.y, sensitive_features=crowd.z, **given)
    decisions = model.estimators_[0].predict(people.X)
    assert model.validation_score_ == np.mean(decisions == people.y)
    assert delta_dp(people.y, decisions, sensitive_features=people.z) <= model.gap_ < 0.055


def test_three_classes_with_names(crowd, unseen):
    names = np.array(["low", "middle", "high"])
    y, y_new = (names[np.digitize(each.merit, [-1, 1])] for each in (crowd, unseen))
    decisions = fit(crowd, BOOSTER, y, max_gap=0.08).estimators_[0].predict(unseen.X)
    assert delta_dp(y_new, decisions, sensitive_features=unseen.z) < 0.12
    assert np.mean(decisions == y_new) > 0.6


def test_its_own_scores_have_parity(crowd, unseen):
    model = fit(crowd, BOOSTER, constraints="score_parity", max_gap=0.08)
    scores = model.estimators_[0].predict_proba(unseen.X)
    assert_allclose(model.predict_proba(unseen.X), scores, atol=1e-3)
    assert delta_ks(unseen.y, scores[:, 1], sensitive_features=unseen.z) < 0.12


def test_a_model_that_holds_already_is_the_plain_fit_and_a_seed_gives_one_model(people):
    booster = HistGradientBoostingClassifier(max_iter=10, max_features=0.5)
    path = fairness_path(
        wrap(booster), people.X, people.y, sensitive_features=people.z, max_gaps=[0.9, 0.1]
    )
    alone = fit(people, booster, max_gap=0.1)
    assert_array_equal(path.estimators[1].predict_proba(people.X), alone.predict_proba(people.X))
    assert path.table["gap"][0] > 0.2 > path.table["gap"][1]


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (FrozenEstimator(LogisticRegression().fit([[0], [1]], [0, 1])), "is frozen"),
        (make_pipeline(StandardScaler(), KNeighborsClassifier()), "takes no sample_weight"),
        (ScoreColumn("skill"), "only reads a column"),
    ],
)
def test_what_cannot_be_refitted_says_why(few, estimator, cause):
    with pytest.raises(ValueError, match=cause):
        fit(few, estimator)
