"""Budgets, thresholds, several constraints and a known group, checked on unseen rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from skfairdc import (
    DistanceCovarianceClassifier,
    FairnessWarning,
    FairProjectionClassifier,
    ScoreColumn,
)
from skfairdc.constraints import Bound, Parity
from skfairdc.metrics import delta_dp


def network(**parameters):
    return DistanceCovarianceClassifier(random_state=0, **parameters)


def projection(estimator=None, **parameters):
    linear = LogisticRegression()
    return FairProjectionClassifier(
        estimator or linear, group_estimator=linear, random_state=0, **parameters
    )


@pytest.fixture(params=[network, projection])
def make(request):
    return request.param


def with_age(data):
    """A second attribute, which `noise` hints at and the label leans on; and strata.

    One sex's merit is sometimes overlooked, so that every rate differs between the sexes.
    """
    rng = np.random.default_rng(len(data.y))
    is_old = rng.normal(data.X["noise"], 0.5) > 0.3
    is_overlooked = (rng.random(len(data.y)) < 0.15) & (data.z == 0)
    data.y = ((data.merit + is_old + 1.5 * data.z > 1.2) & ~is_overlooked).astype(int)
    data.z = pd.DataFrame({"sex": data.z, "old": is_old, "skilled": data.X["skill"] > 0})
    return data


@pytest.fixture(scope="module")
def past(draw):
    return with_age(draw(20_000, seed=2))


@pytest.fixture(scope="module")
def future(draw):
    return with_age(draw(100_000, seed=1))


def fit(model, data, **arguments):
    return model.fit(data.X, data.y, **{"sensitive_features": data.z} | arguments)


def value(constraint, decisions, data):
    return constraint(data.y, decisions, sensitive_features=data.z)


def test_a_budget_holds_together_with_two_ratios(make, past, future):
    ratios = [Parity("selection_rate", by=name, min_ratio=0.8) for name in ("sex", "old")]
    model = fit(make(constraints=ratios, selection_rate=0.2), past)
    decisions, chances = model.predict(future.X), model.predict_proba(future.X)[:, 1]
    assert decisions.mean() == pytest.approx(0.2, abs=0.012)
    for ratio in ratios:
        assert 0.72 < value(ratio, decisions, future) < 0.92
    assert_array_equal(decisions, chances > model.threshold_)
    assert chances.mean() == pytest.approx(future.y.mean(), abs=0.08)
    assert model.constraints_["constraint"].tolist() == list(map(repr, ratios))
    assert model.constraints_["holds"].all()


@pytest.mark.parametrize(
    "constraint",
    [
        Parity("fpr", by="sex", max_gap=0.04),
        Parity("fnr", by=["sex", "old"], max_gap=0.08),
        Parity("precision", by="sex", max_gap=0.05),
        Parity("selection_rate", by="sex", within="skilled", max_gap=0.06),
        Bound("tpr", by="sex", at_least=0.93),
        Bound("precision", at_least=0.95),
    ],
    ids=str,
)
def test_any_rate_holds_and_is_not_overshot(make, past, future, constraint):
    free = LogisticRegression().fit(past.X, past.y).predict(future.X)
    assert constraint.score_of(value(constraint, free, future)) < constraint.least_score - 0.04
    model = fit(make(constraints=constraint), past)
    reached = value(constraint, model.predict(future.X), future)
    expected, low, high = model.constraints_.loc[0, ["expected", "low", "high"]]
    assert -0.003 < constraint.score_of(expected) - constraint.least_score < 0.02
    assert reached == pytest.approx(expected, abs=0.005 + high - low)  # four standard errors
    assert high - low < 0.1


def test_strata_are_not_made_equal(past, future):
    within = Parity("selection_rate", by="sex", within="skilled", max_gap=0.06)
    decisions = fit(network(constraints=within), past).predict(future.X)
    assert delta_dp(future.y, decisions, sensitive_features=future.z["skilled"]) > 0.5


def test_each_constraint_counts_the_rows_that_have_its_own_attribute(make, past, future):
    gaps = [Parity("selection_rate", by=name, max_gap=0.05) for name in ("sex", "old")]
    is_even = np.arange(len(past.y)) % 2 == 0
    apart = {"sex": past.z["sex"].where(is_even), "old": past.z["old"].where(~is_even)}
    model = make(constraints=gaps, missing_attribute="ignore")
    decisions = fit(model, past, sensitive_features=pd.DataFrame(apart)).predict(future.X)
    assert max(value(gap, decisions, future) for gap in gaps) < 0.085


def test_a_threshold_moves_the_decisions_and_not_the_probabilities(make, people, unseen):
    usual, strict = (fit(make(max_gap=0.9, threshold=each), people) for each in (None, 0.8))
    chances = strict.predict_proba(unseen.X)[:, 1]
    assert_allclose(chances, usual.predict_proba(unseen.X)[:, 1], atol=0.02)
    assert_array_equal(strict.predict(unseen.X), chances > 0.8)
    decisions = fit(make(max_gap=0.05, threshold=0.8), people).predict(unseen.X)
    assert delta_dp(unseen.y, decisions, sensitive_features=unseen.z) < 0.1
    assert decisions.mean() < 0.42


def test_the_favourable_class_may_be_the_first(make, people, unseen):
    model = make(max_gap=0.05, selection_rate=0.3, pos_label="approve")
    model.fit(people.X, np.where(people.y, "approve", "refuse"), sensitive_features=people.z)
    approved = model.predict(unseen.X) == "approve"
    assert approved.mean() == pytest.approx(0.3, abs=0.025)
    assert unseen.y[approved].mean() > 0.8


@pytest.mark.parametrize("frozen", [False, True])
def test_a_wrapped_classifier_keeps_its_threshold(people, unseen, draw, frozen):
    inner, other = FixedThresholdClassifier(LogisticRegression(), threshold=0.85), draw(4000, 5)
    inner = FrozenEstimator(inner.fit(other.X, other.y)) if frozen else inner
    model = fit(projection(inner, max_gap=0.05), people)
    assert model.threshold_ == pytest.approx(0.85, abs=0.01)
    assert model.predict(unseen.X).mean() < 0.4


def test_a_projection_takes_class_weights(people, unseen):
    decisions = fit(projection(max_gap=0.05, class_weight={1: 4}), people).predict(unseen.X)
    assert decisions.mean() > 0.6
    assert delta_dp(unseen.y, decisions, sensitive_features=unseen.z) < 0.1


def test_a_known_group_buys_accuracy_where_it_cannot_be_inferred(make, draw):
    def blurred(data):
        data.X = pd.DataFrame({"merit": data.merit + data.X["noise"]})
        return data

    past, future = blurred(draw(20_000, 2)), blurred(draw(50_000, 1))
    model = fit(make(max_gap=0.05, correction="known"), past)
    decisions = model.predict(future.X, sensitive_features=future.z)
    assert delta_dp(future.y, decisions, sensitive_features=future.z) < 0.08
    assert np.mean(decisions == future.y) > 0.77
    again = pickle.loads(pickle.dumps(model))
    assert_array_equal(again.predict(future.X[:9], sensitive_features=future.z[:9]), decisions[:9])
    with pytest.raises(ValueError, match="needs sensitive_features to predict"):
        model.predict(future.X)
    with pytest.raises(ValueError, match="never saw"):
        model.predict(future.X, sensitive_features=future.z + 5)


def test_a_known_group_is_read_from_its_named_column(make, people):
    X = people.X.assign(sex=people.z)
    model = make(max_gap=0.05, correction="known").fit(X, people.y, sensitive_features="sex")
    assert np.mean(model.predict(X) != model.predict(X.assign(sex=1 - people.z))) > 0.1


@pytest.mark.parametrize("correction", [True, "known"])
def test_default_scoring_works_under_routing(make, people, routing, correction):
    model, given = make(max_gap=0.1, correction=correction), {"sensitive_features": people.z}
    assert cross_val_score(model, people.X, people.y, cv=2, params=given).min() > 0.75


def test_a_budget_is_kept_and_named_when_a_bound_conflicts_with_it(make, people, unseen):
    model = make(constraints=Bound("tpr", at_least=0.9), selection_rate=0.1)
    with pytest.warns(FairnessWarning, match=r"Bound\('tpr'.*together with selection_rate=0.1"):
        model.fit(people.X, people.y)
    assert model.predict(unseen.X).mean() == pytest.approx(0.1, abs=0.02)
    assert not model.constraints_["holds"].any()


def test_constraints_that_conflict_are_named(make, people):
    both = [Bound("tpr", at_least=0.99), Bound("fpr", at_most=0.01)]
    with pytest.warns(FairnessWarning, match=r"(?=.*'tpr')(?=.*'fpr').*expected at.*together"):
        make(constraints=both).fit(people.X, people.y)


def test_a_gap_that_says_little_points_to_a_ratio(make, past):
    with pytest.warns(FairnessWarning, match="says little.*min_ratio"):
        fit(make(selection_rate=0.03), past, sensitive_features=past.z["sex"])


def test_a_budget_leaves_the_probabilities_useful(past, future):
    ratio = Parity("selection_rate", by=["sex", "old"], min_ratio=0.8)
    models = (fit(network(constraints=ratio, selection_rate=each), past) for each in (None, 0.3))
    usual, budgeted = (log_loss(future.y, each.predict_proba(future.X)) for each in models)
    assert budgeted < 1.25 * usual


def test_an_operating_point_is_one_number_for_two_classes(make, people):
    with pytest.raises(ValueError, match="not both"):
        fit(make(selection_rate=0.2, threshold=0.4), people)
    with pytest.raises(ValueError, match="two classes"):
        make(threshold=0.4).fit(people.X, np.arange(4000) % 3, sensitive_features=people.z)


def two_categories(data):
    return (data.X[["skill", "proxy"]] > 0.5).astype(str)


@pytest.mark.filterwarnings("ignore:selection_rate=0.2 was missed")
def test_a_budget_needs_no_constraint_nor_many_distinct_rows(draw, past):
    few = draw(30)
    for X, y in [(two_categories(past), past.y), (few.X, few.y)]:
        model = network(constraints=[], selection_rate=0.2).fit(X, y)
        assert model.predict(X).mean() == pytest.approx(0.2, abs=0.1)


def test_a_tiny_bound_holds_to_its_own_scale(make, past):
    model = make(constraints=Bound("fpr", at_most=0.001)).fit(past.X, past.y)
    (row,) = model.constraints_.itertuples()
    assert row.holds
    assert 0.0005 < row.expected <= 0.001


@pytest.mark.filterwarnings("ignore:There are too few rows")
def test_a_tiny_budget_is_kept_under_a_ratio(make, past, future):
    ratio = Parity("selection_rate", by="sex", min_ratio=0.8)
    selected = fit(make(constraints=ratio, selection_rate=0.001), past).predict(future.X).mean()
    assert selected == pytest.approx(0.001, abs=4 * np.sqrt(0.001 / len(past.y)))


def test_a_budget_that_ties_rule_out_is_not_missed_in_silence(people):
    stump = DecisionTreeClassifier(max_depth=1)
    model = FairProjectionClassifier(
        stump, group_estimator=stump, constraints="score_parity", max_gap=0.3, selection_rate=0.1
    )
    with pytest.warns(FairnessWarning, match="selection_rate=0.1 was missed"):
        fit(model, people)


@pytest.mark.filterwarnings("ignore::skfairdc.FairnessWarning")
def test_a_floor_on_thirty_rows_has_a_rate_inside_its_interval(make, draw):
    for seed in range(5):
        few = draw(30, seed)
        table = make(constraints=Bound("tpr", at_least=0.9)).fit(few.X, few.y).constraints_
        assert 0 <= table.at[0, "low"] <= table.at[0, "expected"] <= table.at[0, "high"] <= 1


def test_attributes_that_are_known_on_unlike_rows_do_not_block_each_other(make, past, future):
    """Closing the sexes' gap selects far fewer of the rows whose team is known, in either team."""

    def with_teams(data):
        teams = pd.Series(np.arange(len(data.y)) % 2).where(data.X["proxy"] > 0.7)
        return data.z.assign(team=teams)

    gaps = [Parity("selection_rate", by=name, max_gap=0.05) for name in ("sex", "team")]
    z, z_new = with_teams(past), with_teams(future)
    model = fit(make(constraints=gaps, missing_attribute="ignore"), past, sensitive_features=z)
    decisions, given = model.predict(future.X), {"missing_attribute": "ignore"}
    for gap, row in zip(gaps, model.constraints_.itertuples(), strict=True):
        assert row.holds
        reached = gap(future.y, decisions, sensitive_features=z_new, **given)
        assert reached == pytest.approx(row.expected, abs=row.high - row.low)


@pytest.mark.filterwarnings("ignore:There are too few rows")
def test_a_ratio_is_pursued_even_if_nobody_of_a_group_was_selected_before(people, unseen):
    ratio = Parity("selection_rate", min_ratio=0.8)
    people.X["skill"] += 3 * people.z  # so that one group fills the top of the scores
    X_new = unseen.X.assign(skill=unseen.X["skill"] + 3 * unseen.z)
    model = FairProjectionClassifier(ScoreColumn("skill"), correction="known", random_state=0)
    model.set_params(constraints=ratio, selection_rate=0.02)
    model.fit(people.X, people.y, sensitive_features=people.z)
    given = {"sensitive_features": unseen.z}
    # With 40 selected in each group, the ratio has a standard error of 0.18.
    assert ratio(unseen.y, model.predict(X_new, **given), **given) > 0.8 - 3 * 0.18
