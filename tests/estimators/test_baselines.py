import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skfairdc import (
    FairnessWarning,
    FairNetClassifier,
    FairProjectionClassifier,
    FairRepresentation,
)
from skfairdc.metrics import delta_dp, delta_eo, distance_correlation


@pytest.mark.parametrize(
    ("constraints", "gap"), [("demographic_parity", delta_dp), ("equalized_odds", delta_eo)]
)
@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_a_projection_holds_the_gap(draw, unseen, constraints, gap, cuts):
    def labels(data):
        noisy = data.merit + np.random.default_rng(9).normal(size=len(data.y))
        return np.array(["c", "a", "b"])[np.digitize(noisy, cuts)]

    crowd = draw(20_000, seed=2)
    model = FairProjectionClassifier(
        LogisticRegression(),
        constraints=constraints,
        max_gap=0.05,
        group_estimator=LogisticRegression(),
        random_state=0,
    )
    decisions = model.fit(crowd.X, labels(crowd), sensitive_features=crowd.z).predict(unseen.X)
    assert 0.025 < gap(labels(unseen), decisions, sensitive_features=unseen.z, agg="max") < 0.07
    assert model.validation_score_ == pytest.approx(np.mean(decisions == labels(unseen)), abs=0.015)


def test_a_model_that_memorises_its_rows_does_not_flatter_the_gap(people, unseen):
    model = FairProjectionClassifier(RandomForestClassifier(20), max_gap=0.05, random_state=0)
    model.fit(people.X.assign(sex=people.z), people.y, sensitive_features="sex")
    low, high = model.gap_interval_
    assert (
        low
        <= delta_dp(unseen.y, model.predict(unseen.X), sensitive_features=unseen.z)
        <= high
        < 0.125
    )
    assert model.estimators_[0].n_features_in_ == 3


def test_a_fitted_model_is_projected_as_it_is(few, people, unseen):
    fitted = LogisticRegression().fit(few.X, few.y)
    before = fitted.coef_.copy()
    model = FairProjectionClassifier(FrozenEstimator(fitted), max_gap=0.05, random_state=0)
    model.fit(people.X, people.y, sensitive_features=people.z)
    assert_array_equal(fitted.coef_, before)
    assert delta_dp(unseen.y, model.predict(unseen.X), sensitive_features=unseen.z) < 0.08


def test_weights_reach_a_pipelines_steps_and_validation_rows_need_one_copy(people, unseen):
    model = FairProjectionClassifier(make_pipeline(StandardScaler(), LogisticRegression()))
    given = {"X_val": unseen.X, "y_val": unseen.y, "sensitive_features_val": unseen.z}
    model.fit(people.X, people.y, 1 + 4 * people.y, sensitive_features=people.z, **given)
    assert len(model.estimators_) == 1
    assert model.predict(unseen.X).mean() > 0.62
    assert delta_dp(unseen.y, model.predict(unseen.X), sensitive_features=unseen.z) < 0.021


def test_a_projection_needs_probabilities(few):
    with pytest.raises(ValueError, match="no predict_proba"):
        FairProjectionClassifier(LinearSVC()).fit(few.X, few.y, sensitive_features=few.z)


@pytest.mark.parametrize("method", ["fairdisco", "dist_fair"])
def test_a_representation_loses_the_group_and_keeps_some_skill(adult, routing, method):
    def fitted(weight):
        encoder = FairRepresentation(
            method=method, fairness_weight=weight, max_epochs=2, random_state=0
        )
        return make_pipeline(encoder, LogisticRegression()).fit(
            adult.X, adult.y, sensitive_features=adult.z
        )

    free, fair = fitted(0), fitted("auto")
    before, after = (
        distance_correlation(
            model[0].transform(adult.X_test[:3000]), sensitive_features=adult.z_test[:3000]
        )
        for model in (free, fair)
    )
    assert after < before / 2
    assert fair.score(adult.X_test, adult.y_test) > 0.78


def test_a_frozen_model_on_its_own_rows_and_a_fitted_one_that_is_not_frozen_get_warnings(people):
    forest = RandomForestClassifier(30, random_state=0).fit(people.X, people.y)
    for wrapped, message in [(FrozenEstimator(forest), "own training rows"), (forest, "afresh")]:
        model = FairProjectionClassifier(wrapped, max_gap=0.1, random_state=0)
        with pytest.warns(FairnessWarning, match=message):
            model.fit(people.X, people.y, sensitive_features=people.z)


def as_documents(data):
    bins = np.rint(3 * data.X).astype(int).astype(str).replace("-", "m", regex=True)
    return bins.apply(lambda values: values.name + values).agg(" ".join, axis=1)


@pytest.mark.parametrize("container", [list, pd.Series, lambda texts: texts.to_frame("text")])
def test_a_projection_takes_documents(people, draw, container):
    new, words = draw(8000, seed=1), TfidfVectorizer()
    X, X_new = container(as_documents(people)), container(as_documents(new))
    if isinstance(X, pd.DataFrame):
        words = make_column_transformer((words, "text"))
    model = FairProjectionClassifier(make_pipeline(words, LogisticRegression()), max_gap=0.05)
    decisions = model.fit(X, people.y, sensitive_features=people.z).predict(X_new)
    assert delta_dp(new.y, decisions, sensitive_features=new.z) < 0.1
    assert np.mean(decisions == new.y) > 0.75


def test_a_stack_is_made_fair_by_its_final_estimator(people, unseen, routing):
    final = FairProjectionClassifier(LogisticRegression(), max_gap=0.05, random_state=0)
    members = [("net", FairNetClassifier(fairness_weight=1)), ("linear", LogisticRegression())]
    stack = StackingClassifier(members, final, cv=2, passthrough=True)
    stack.fit(people.X, people.y, sensitive_features=people.z)
    assert delta_dp(unseen.y, stack.predict(unseen.X), sensitive_features=unseen.z) < 0.1
    with pytest.raises(ValueError, match="StackingClassifier needs routing"):
        stack.fit(people.X, people.y)


def test_a_representation_takes_a_named_attribute_with_gaps_in_a_pipeline(few):
    encoder = FairRepresentation(n_components=2, max_epochs=2, missing_attribute="ignore")
    pipeline = make_pipeline(StandardScaler(), encoder).set_output(transform="pandas")
    X = few.X.assign(sex=pd.Series(few.z).mask(few.X["noise"] > 1))
    pipeline.fit(X, fairrepresentation__sensitive_features="sex")
    assert pipeline.get_feature_names_out().tolist() == pipeline.transform(X).columns.tolist()


@pytest.mark.parametrize("estimator", [LogisticRegression(), DecisionTreeClassifier()], ids=str)
@pytest.mark.parametrize("constraints", ["demographic_parity", "equalized_odds"])
def test_the_built_in_group_model_infers_groups_and_is_saved(
    people, unseen, estimator, constraints
):
    model = FairProjectionClassifier(
        estimator, constraints=constraints, max_gap=0.2, random_state=0
    )
    model.fit(people.X, people.y, sensitive_features=people.z)
    (network,) = model.group_estimators_
    assert len(network.memberships(unseen.X[:5])[0]) == len(model.estimators_)
    is_first = network.predict_proba(unseen.X)[:, 0] > 0.5
    assert np.mean(is_first == (unseen.z == people.z[0])) > 0.8
    saved = skops.io.dumps(model)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert_array_equal(loaded.predict_proba(unseen.X), model.predict_proba(unseen.X))


@pytest.mark.parametrize("constraints", ["demographic_parity", "equalized_odds"])
@pytest.mark.parametrize("names", [[0, 1], [1, 0], ["m", "f"]], ids=str)
def test_a_frozen_group_model_may_name_its_classes_in_any_way(draw, unseen, names, constraints):
    earlier, people = draw(2000, seed=3), draw(8000, seed=4)
    frozen, of_groups = (
        FrozenEstimator(LogisticRegression().fit(earlier.X, target))
        for target in (earlier.y, np.take(names, earlier.z))
    )
    model = FairProjectionClassifier(
        frozen, group_estimator=of_groups, constraints=constraints, max_gap=0.08
    ).fit(people.X, people.y, sensitive_features=people.z)
    gap = delta_dp if constraints == "demographic_parity" else delta_eo
    assert gap(unseen.y, model.predict(unseen.X), sensitive_features=unseen.z) < 0.13
    assert model.score(unseen.X, unseen.y) > 0.78
