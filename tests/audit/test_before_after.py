import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from skfairdc import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
    FairProjectionClassifier,
    FairScratchTicketClassifier,
)
from skfairdc.audit import before_and_after

pytestmark = pytest.mark.filterwarnings("ignore::skfairdc.FairnessWarning")

QUICK = {"max_epochs": 3, "batch_size": 200, "learning_rate": 0.03, "random_state": 0}


@pytest.mark.parametrize("correction", [True, "known"])
def test_before_is_the_wrapped_classifier_at_the_same_threshold(people, correction):
    X, y = people.X.set_axis(people.X.index[::-1]), np.where(people.y, "approve", "decline")
    plain = LogisticRegression().fit(X, y)
    model = FairProjectionClassifier(
        FrozenEstimator(plain),
        group_estimator=LogisticRegression(),
        threshold=0.7,
        pos_label="approve",
        correction=correction,
    ).fit(X, y, sensitive_features=people.z)
    given = {"sensitive_features": people.z}
    table, scores = before_and_after(model, X, **given), plain.predict_proba(X)[:, 0]
    assert table.index.equals(X.index)
    assert_allclose(table["score_before"], scores, atol=1e-4)  # wrapped ones are clipped there
    assert_array_equal(table["decision_before"] == "approve", scores > 0.7)
    assert_array_equal(table["score_after"], model.predict_proba(X, **given)[:, 0])
    assert_array_equal(table["decision_after"], model.predict(X, **given))
    assert table["changed"].mean() == pytest.approx(model.changed_share_, abs=0.002)
    assert model.changed_share_ > 0.05


@pytest.mark.parametrize("kind", [DistanceCovarianceClassifier, FairScratchTicketClassifier])
def test_a_network_changes_the_share_that_fit_reported_and_is_left_as_it_was(people, kind):
    model = kind(selection_rate=0.3, **QUICK | {"max_epochs": 10})
    model.fit(people.X, people.y, sensitive_features=people.z)
    decisions = model.predict(people.X)
    table = before_and_after(model, people.X)
    assert model.changed_share_ > 0.005
    assert table["changed"].mean() == pytest.approx(model.changed_share_, abs=0.002)
    assert_array_equal(model.predict(people.X), decisions)


@pytest.mark.parametrize("options", [{"correction": False, "max_gap": 0.9}, {"fairness_weight": 1}])
def test_with_no_correction_nothing_changes(few, options):
    model = DistanceCovarianceClassifier(**options, **QUICK)
    table = before_and_after(model.fit(few.X, few.y, sensitive_features=few.z), few.X)
    assert_array_equal(table["score_before"], table["score_after"])


def test_of_several_classes_the_score_is_that_of_the_final_decision(people):
    model, y = DistanceCovarianceClassifier(**QUICK), np.digitize(people.merit, [-1, 1])
    table = before_and_after(model.fit(people.X, y, sensitive_features=people.z), people.X)
    assert_array_equal(table["score_after"], model.predict_proba(people.X).max(1))
    assert table["changed"].any()
    assert (table["score_before"][table["changed"]] <= 0.5).all()


def test_a_regressors_groups_are_nearer_after(people):
    model = DistanceCovarianceRegressor(max_gap=0.05, **QUICK)
    model.fit(people.X, people.merit, sensitive_features=people.z)
    before, after = before_and_after(model, people.X).groupby(people.z).mean().diff().abs().iloc[1]
    assert after < before / 2


def test_another_model_is_refused(few):
    with pytest.raises(TypeError, match="got a LogisticRegression"):
        before_and_after(LogisticRegression().fit(few.X, few.y), few.X)
