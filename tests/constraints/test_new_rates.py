"""One entry in RATES is all that a new rate takes."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_score

from skfairdc import DistanceCovarianceClassifier, FairProjectionClassifier
from skfairdc.constraints import RATES, Bound, Parity, Rate
from skfairdc.metrics import group_report, make_fairness_scorer


@pytest.fixture
def parity(monkeypatch):
    monkeypatch.setitem(RATES, "npv", Rate("tn", "tn + fn"))
    return Parity("npv", max_gap=0.1)


def gap_by_hand(data, decisions):
    rates = [
        precision_score(data.y[z], decisions[z], pos_label=0) for z in (data.z == 0, data.z == 1)
    ]
    return np.ptp(rates)


def test_it_works_in_a_metric_the_report_and_a_scorer(parity, people, routing):
    model = LogisticRegression().fit(people.X, people.y)
    decisions, attribute = model.predict(people.X), {"sensitive_features": people.z}
    expected = pytest.approx(gap_by_hand(people, decisions))
    assert parity(people.y, decisions, **attribute) == expected
    report = group_report(people.y, decisions, rates=["npv"], **attribute)
    assert report.loc["(gap)", "npv"] == expected
    assert -make_fairness_scorer(parity)(model, people.X, people.y, **attribute) == expected


@pytest.mark.parametrize(
    "model",
    [
        FairProjectionClassifier(LogisticRegression(), group_estimator=LogisticRegression()),
        DistanceCovarianceClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_fit_holds_it_on_unseen_rows(parity, model, draw, unseen):
    people, tight = draw(12_000), Parity("npv", max_gap=0.03)
    free = LogisticRegression().fit(people.X, people.y)
    model.set_params(constraints=tight).fit(people.X, people.y, sensitive_features=people.z)
    assert gap_by_hand(unseen, free.predict(unseen.X)) > 0.08
    assert gap_by_hand(unseen, model.predict(unseen.X)) < 0.06
    assert model.score(unseen.X, unseen.y) > 0.75


def test_a_saved_constraint_takes_its_rate_along(parity, people, monkeypatch):
    model = FairProjectionClassifier(LogisticRegression(), constraints=[parity])
    saved = pickle.dumps((parity, model))
    monkeypatch.delitem(RATES, "npv")
    alone, model = pickle.loads(saved)
    decisions = (people.X["skill"] > 0).to_numpy(int)
    for each in (alone, *model.constraints):
        value = each(people.y, decisions, sensitive_features=people.z)
        assert value == pytest.approx(gap_by_hand(people, decisions))


def test_a_count_may_be_taken_twice(people, monkeypatch):
    monkeypatch.setitem(RATES, "f1", Rate("tp + tp", "tp + tp + fp + fn"))
    value = Bound("f1", at_least=0.5)(people.y, people.z)
    assert value == pytest.approx(f1_score(people.y, people.z))


@pytest.mark.parametrize(
    ("hits", "among", "message"),
    [("tp", "tp - fn", "joined by"), ("hits", "all", "made of"), ("fn", "fp", "a share")],
)
def test_what_is_no_share_of_counts_is_refused(hits, among, message):
    with pytest.raises(ValueError, match=message):
        Rate(hits, among)
