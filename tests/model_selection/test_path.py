import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from skorch.callbacks import Callback

from skfairdc import DistanceCovarianceClassifier, DistanceCovarianceRegressor
from skfairdc.metrics import delta_dp
from skfairdc.model_selection import fairness_path

MODEL = DistanceCovarianceClassifier(random_state=0)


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
        assert_allclose([row.accuracy, row.gap], [model.score(unseen.X, unseen.y), gap], atol=0.04)
    assert not hasattr(MODEL, "module_")


def test_all_gaps_share_one_training_and_a_looser_gap_buys_accuracy(adult):
    trainings = []

    class Count(Callback):
        def on_train_begin(self, net, **_):
            trainings.append(1)

    model = clone(MODEL).set_params(callbacks=[Count()])
    path = fairness_path(model, adult.X, adult.y, sensitive_features=adult.z)
    assert (len(path.estimators), len(trainings)) == (20, 1)
    scores = [each.score(adult.X_test, adult.y_test) for each in path.estimators[::6]]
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
        (make_pipeline(MODEL), {}, "pass the last step"),
    ],
)
def test_bad_input_is_named(few, model, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fairness_path(model, few.X, few.y, sensitive_features=few.z, **arguments)
