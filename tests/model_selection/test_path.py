import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from skorch.callbacks import Callback

from skfairdc import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
    FairProjectionClassifier,
)
from skfairdc.constraints import Bound, Parity
from skfairdc.metrics import delta_dp
from skfairdc.model_selection import TradeoffDisplay, fairness_path

MODEL = DistanceCovarianceClassifier(random_state=0)
LINEAR = FairProjectionClassifier(
    LogisticRegression(), group_estimator=LogisticRegression(), random_state=0
)
RATIO = Parity("selection_rate", min_ratio=0.8)


@pytest.mark.parametrize(
    ("name", "values"), [("max_gap", [0.2, 0.05, 0.9]), ("fairness_weight", [5, 0])]
)
def test_each_model_is_what_its_own_fit_gives(people, unseen, name, values):
    path = fairness_path(
        MODEL, people.X, people.y, sensitive_features=people.z, **{f"{name}s": values}
    )
    assert path.table[name].tolist() == values
    for value, model, row in zip(values, path.estimators, path.table.itertuples(), strict=True):
        alone = clone(MODEL).set_params(**{name: value})
        alone.fit(people.X, people.y, sensitive_features=people.z)
        assert model.get_params() == alone.get_params()
        assert_array_equal(model.predict_proba(people.X), alone.predict_proba(people.X))
        gap = delta_dp(unseen.y, model.predict(unseen.X), sensitive_features=unseen.z)
        assert_allclose([row.accuracy, row.gap], [model.score(unseen.X, unseen.y), gap], atol=0.06)
    assert not hasattr(MODEL, "module_")


def test_all_gaps_share_four_trainings_and_a_looser_gap_buys_accuracy(adult):
    trainings = []

    class Count(Callback):
        def on_train_begin(self, net, **_):
            trainings.append(1)

    model = clone(MODEL).set_params(callbacks=[Count()])
    path = fairness_path(model, adult.X, adult.y, sensitive_features=adult.z)
    assert (len(path.estimators), len(trainings)) == (20, 4)  # one that is free, and three weights
    scores = [each.score(adult.X_test, adult.y_test) for each in path.estimators[::9]]
    assert (np.diff(scores) > 0).all()
    free = clone(MODEL).set_params(fairness_weight=0).fit(adult.X, adult.y)
    assert scores[-1] > free.score(adult.X_test, adult.y_test) - 0.003


def test_a_regressors_table_has_r2(people):
    model = DistanceCovarianceRegressor(random_state=0)
    path = fairness_path(
        model, people.X, people.merit, sensitive_features=people.z, max_gaps=[0.1, 0.5]
    )
    assert 0.5 < path.table["r2"][0] < path.table["r2"][1]


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (MODEL, {"max_gaps": [0.1], "fairness_weights": [1]}, "not both"),
        (MODEL, {"max_gaps": [2]}, "fraction"),
        (MODEL, {"fairness_weights": []}, "one or more numbers"),
        (MODEL, {"min_ratios": [80]}, "min_ratio must be a fraction"),
        (MODEL, {"constraints": RATIO}, "a list with a value for each model"),
        (MODEL, {"constraints": "equalized_odds"}, "a list with a value for each model"),
        (LINEAR, {"fairness_weights": [1]}, "Only a network"),
        (DistanceCovarianceRegressor(), {"min_ratios": [0.8]}, "no constraint that takes"),
        (clone(MODEL).set_params(constraints=Bound("tpr", at_least=0.5)), {}, "Vary another"),
        (make_pipeline(MODEL), {}, "pass the last step"),
    ],
)
def test_bad_input_is_named(few, model, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fairness_path(model, few.X, few.y, sensitive_features=few.z, **arguments)


@pytest.mark.parametrize("estimator", [MODEL, LINEAR], ids=["network", "projection"])
def test_a_path_over_ratios_at_a_budget_foretells_unseen_rows(estimator, draw, unseen):
    people, estimator = draw(12_000), clone(estimator).set_params(selection_rate=0.3)
    given = {"X": people.X, "y": people.y, "sensitive_features": people.z}
    path = fairness_path(estimator, **given, min_ratios=[0.5, 0.8])
    for model, row in zip(path.estimators, path.table.itertuples(), strict=True):
        decisions, scores = model.predict(unseen.X), model.predict_proba(unseen.X)[:, 1]
        ratio = RATIO(unseen.y, decisions, sensitive_features=unseen.z)
        assert_allclose([row.ratio, ratio], row.min_ratio, atol=0.08)
        assert row.ratio_low < row.ratio < row.ratio_high
        figures = [
            decisions.mean(),
            recall_score(unseen.y, decisions),
            roc_auc_score(unseen.y, scores),
        ]
        assert_allclose([row.selection_rate, row.recall, row.auc], figures, atol=0.04)
    alone = estimator.set_params(constraints=RATIO).fit(**given)
    assert_array_equal(path.estimators[1].predict_proba(people.X), alone.predict_proba(people.X))


def test_a_wrapped_classifier_is_trained_once_for_all_gaps(people):
    fits = []

    class Counted(LogisticRegression):
        def fit(self, X, y):
            fits.append(len(y))
            return super().fit(X, y)

    model = clone(LINEAR).set_params(estimator=Counted(), max_gap=0.1)
    path = fairness_path(
        model, people.X, people.y, sensitive_features=people.z, max_gaps=[0.3, 0.2, 0.1]
    )
    for_the_path = len(fits)
    model.fit(people.X, people.y, sensitive_features=people.z)
    assert len(fits) == 2 * for_the_path
    assert_array_equal(path.estimators[2].predict_proba(people.X), model.predict_proba(people.X))
    assert path.table["accuracy"].is_monotonic_decreasing


FLOOR, GAP = Bound("tpr", by=0, at_least=0.5), Parity("fpr", max_gap=0.5)


@pytest.mark.parametrize(
    ("own", "varied", "expected"),
    [
        (
            [RATIO, GAP, FLOOR],
            {"min_ratios": [0.3]},
            [Parity("selection_rate", min_ratio=0.3), GAP, FLOOR],
        ),
        ([RATIO, GAP], {"max_gaps": [0.3]}, [RATIO, Parity("fpr", max_gap=0.3)]),
        (RATIO, {"max_gaps": [0.3]}, [Parity("selection_rate", max_gap=0.3)]),
        (
            "equalized_odds",
            {"min_ratios": [0.3]},
            [Parity("tpr", min_ratio=0.3), Parity("fpr", min_ratio=0.3)],
        ),
        (RATIO, {"constraints": [[GAP, FLOOR]]}, [GAP, FLOOR]),
    ],
)
def test_only_the_bounds_that_are_named_vary(people, own, varied, expected):
    model = clone(LINEAR).set_params(constraints=own)
    path = fairness_path(model, people.X, people.y, sensitive_features=people.z, **varied)
    (fitted,) = path.estimators
    assert fitted.constraints == expected
    assert fitted.constraints_["constraint"].tolist() == list(map(repr, expected))
    assert model.constraints == own


def test_a_path_over_floors_shows_the_bound_and_what_it_costs(people):
    floors = [Bound("tpr", by=0, at_least=floor) for floor in (0.85, 0.95)]
    table = fairness_path(
        LINEAR, people.X, people.y, sensitive_features=people.z, constraints=floors
    ).table
    assert_allclose(table["bound"], [0.85, 0.95], atol=0.02)
    assert table["holds"].all()
    assert table["selection_rate"][0] < table["selection_rate"][1]


def test_a_path_that_begins_with_no_constraint_is_drawn_by_the_others(people):
    path = fairness_path(
        LINEAR, people.X, people.y, sensitive_features=people.z, constraints=[[], RATIO]
    )
    display = TradeoffDisplay.from_path(path, ax=Figure().subplots())
    assert (display.gap_name, display.front_.tolist()) == ("ratio", [1])


def test_validation_rows_with_no_labels_leave_only_the_figures_that_need_none(people, draw):
    later = draw(4000, seed=2)
    given = {"sensitive_features": people.z, "X_val": later.X, "sensitive_features_val": later.z}
    path = fairness_path(LINEAR, people.X, people.y, **given, min_ratios=[0.8])
    assert np.isnan(path.table[["accuracy", "recall", "auc"]].to_numpy()).all()
    assert_allclose(path.table["selection_rate"], path.estimators[0].predict(later.X).mean())
