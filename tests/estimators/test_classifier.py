"""The classifier under a numeric fairness_weight: the paper's method."""

import copy
import pickle
import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from torch import nn

from skfairdc import DistanceCovarianceClassifier
from skfairdc.metrics import delta_dp, delta_eo, delta_eopp, distance_correlation


def fit(data, sample_weight=None, *, X=None, y=None, z=None, **parameters):
    model = DistanceCovarianceClassifier(**{"fairness_weight": 1, "random_state": 0} | parameters)
    X, y, z = data.X if X is None else X, data.y if y is None else y, data.z if z is None else z
    return model.fit(X, y, sample_weight, sensitive_features=z)


def test_on_adult_it_is_as_accurate_as_boosting_and_the_gap_falls_with_the_weight(adult):
    decisions = [fit(adult, fairness_weight=w).predict(adult.X_test) for w in (0, 2, 8, 30)]
    gaps = [delta_dp(adult.y_test, each, sensitive_features=adult.z_test) for each in decisions]
    assert np.mean(decisions[0] == adult.y_test) > 0.867
    assert np.mean(decisions[-1] == adult.y_test) > 0.84
    assert (np.diff(gaps) < -0.02).all()


@pytest.mark.parametrize(
    ("constraints", "gap"),
    [
        ("demographic_parity", delta_dp),
        ("equalized_odds", delta_eo),
        ("equal_opportunity", delta_eopp),
    ],
)
@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_each_criterion_halves_its_gap(people, unseen, constraints, gap, cuts):
    y, y_new = np.digitize(people.merit, cuts), np.digitize(unseen.merit, cuts)
    options = {"pos_label": len(cuts)} if gap is delta_eopp else {}
    free, fair = (
        fit(people, y=y, fairness_weight=weight, constraints=constraints, **options).predict(
            unseen.X
        )
        for weight in (0, 30)
    )
    measure = partial(gap, y_new, sensitive_features=unseen.z, **options)
    assert measure(fair) < measure(free) / 2
    assert np.mean(fair == y_new) > np.mean(free == y_new) - 0.15


@pytest.mark.parametrize(
    "attribute",
    [
        lambda data: 1000 * data.X["proxy"],
        lambda data: np.digitize(data.X["proxy"], [0, 0.5, 1]),
        lambda data: pd.DataFrame({"sex": data.z, "old": data.X["noise"] > 0}),
        lambda data: pd.DataFrame({"sex": data.z, "age": data.X["noise"]}),
    ],
    ids=["continuous", "four groups", "intersections", "mixed"],
)
@pytest.mark.filterwarnings("ignore:The columns .* duplicate")  # the attribute is made of them
def test_any_kind_of_attribute_is_penalised(people, unseen, attribute):
    free, fair = (
        delta_dp(unseen.y, model.predict(unseen.X), sensitive_features=attribute(unseen))
        for model in (fit(people, z=attribute(people), fairness_weight=w) for w in (0, 20))
    )
    assert fair < free / 2


def test_penalised_features_lose_the_attribute(people):
    def dependence(**parameters):
        model = fit(people, **parameters)
        inputs = torch.tensor(model.encoder_.transform(people.X[:1000]))
        features = model.module_[1](model.module_[0](inputs)).detach()
        return distance_correlation(features, sensitive_features=people.z[:1000])

    free, indirect = dependence(fairness_weight=0), dependence(fairness_weight=10)
    assert dependence(fairness_weight=10, penalize="features") < min(free / 10, indirect)


def test_dual_ascent_follows_algorithm_one(few):
    model = fit(few, fairness_weight=2, dual_step=10, max_epochs=4)
    weights = [*model.history_[:, "fairness_weight"], model.fairness_weight_]
    assert weights[0] == 2
    assert min(model.history_[:, "penalty"]) > 0
    assert_allclose(np.diff(weights), 10 * np.array(model.history_[:, "penalty"]))
    assert fit(few, fairness_weight=2, max_epochs=4).fairness_weight_ == 2


@pytest.mark.filterwarnings("ignore:Many rows are nearly equal")
def test_weights_are_frequencies_in_the_loss_and_the_penalty(few):
    weights = np.arange(300) % 3
    rows = np.repeat(np.arange(300), weights)
    whole = {"batch_size": 999, "max_epochs": 5, "encoding": None, "weight_decay": 0}
    whole["hidden_layer_sizes"] = 32
    weighted = fit(few, weights, **whole)
    repeated = fit(few, X=few.X.iloc[rows], y=few.y[rows], z=few.z[rows], **whole)
    for key in ("train_loss", "penalty"):
        assert_allclose(weighted.history_[:, key], repeated.history_[:, key], rtol=1e-4)


def test_a_weight_of_zero_is_a_dropped_row(few):
    kept = np.arange(300) % 3 > 0
    dropped = fit(few, X=few.X[kept], y=few.y[kept], z=few.z[kept], max_epochs=3)
    weighted = fit(few, kept, max_epochs=3)
    assert_allclose(weighted.predict_proba(few.X), dropped.predict_proba(few.X), atol=1e-5)


def test_a_costly_class_is_chosen_more_often(people):
    plain, costly = (fit(people, class_weight=w).predict(people.X).mean() for w in (None, {1: 5}))
    assert costly > plain + 0.1


@pytest.mark.parametrize("labels", [[0, 2], [-1, 1], ["no", "yes"], [False, True]])
@pytest.mark.parametrize("container", [np.array, pd.Categorical])
def test_the_same_labels_come_back(few, labels, container):
    labels = np.array(labels)
    decisions = fit(few, y=container(labels[few.y]), max_epochs=2).predict(few.X)
    assert decisions.tolist() == labels[fit(few, max_epochs=2).predict(few.X)].tolist()


def test_a_named_attribute_is_no_input(few):
    frame = few.X.assign(sex=few.z)
    expected = fit(few, max_epochs=2).predict_proba(few.X)
    for name in ("sex", ["sex"]):
        model = fit(few, X=frame, z=name, max_epochs=2)
        for X in (frame, few.X, frame.assign(sex=1 - few.z)):
            assert_array_equal(model.predict_proba(X), expected)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_users_module_is_copied_and_starts_from_its_weights(few, n_outputs):
    module = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, n_outputs))
    before = copy.deepcopy(module.state_dict())
    model = fit(few, module=module, encoding=None, batch_size=299, learning_rate=0.03)
    assert model.score(few.X, few.y) > 0.8
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    barely = fit(few, module=module, encoding=None, max_epochs=1, learning_rate=1e-9)
    torch.testing.assert_close(barely.module_[0].weight, module[0].weight)


def with_dropout():
    return nn.Sequential(nn.LazyLinear(8), nn.Dropout(), nn.Linear(8, 2))


@pytest.mark.parametrize("module", [None, with_dropout])
def test_a_seed_fixes_the_model_and_global_state_is_left_alone(few, module):
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()  # noqa: NPY002
        return generators, random.getstate(), torch.get_num_threads()

    def probabilities(**parameters):
        return fit(few, module=module, max_epochs=2, **parameters).predict_proba(few.X)

    before, first = state(), probabilities()
    assert state() == before
    torch.rand(5)
    assert_array_equal(probabilities(), first)
    assert not np.allclose(probabilities(random_state=1), first)


def test_warm_start_carries_on(few):
    model = fit(few, warm_start=True, dual_step=1, max_epochs=2)
    reached = model.fairness_weight_
    model.fit(few.X, few.y, sensitive_features=few.z)
    assert model.history_[:, "epoch"] == [1, 2, 3, 4]
    assert model.history_[2, "fairness_weight"] == reached
    assert model.history_[2, "train_loss"] < model.history_[0, "train_loss"] - 0.05


def test_a_pickle_predicts_alike_and_holds_no_rows(people):
    model = fit(people, hidden_layer_sizes=4)
    saved = pickle.dumps(model)
    assert_array_equal(pickle.loads(saved).predict_proba(people.X), model.predict_proba(people.X))
    assert len(saved) < 2 * len(people.y)


def test_without_the_attribute_only_an_unconstrained_model_fits(few):
    with pytest.raises(ValueError, match="needs sensitive_features"):
        DistanceCovarianceClassifier().fit(few.X, few.y)
    assert (
        DistanceCovarianceClassifier(fairness_weight=0).fit(few.X, few.y).score(few.X, few.y) > 0.8
    )


def test_a_failed_refit_leaves_no_model(few):
    model = fit(few, max_epochs=1).set_params(optimizer="sgd", learning_rate=1e12)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        model.fit(few.X, few.y, sensitive_features=few.z)
    with pytest.raises(NotFittedError):
        model.predict(few.X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fairness_weight": -1}, "fairness_weight must be"),
        ({"constraints": "parity"}, "constraints must be 'demographic_parity'"),
        ({"hidden_layer_sizes": (8, 0)}, "hidden_layer_sizes must be"),
        ({"optimizer": "lion"}, "optimizer must be"),
        ({"class_weight": {"yes": 2}}, "class_weight must map"),
        ({"categorical_features": ["age"]}, "categorical_features must be"),
        ({"module": nn.Linear(3, 2)}, "encoding=None"),
        ({"module": nn.Linear(3, 5), "encoding": None}, r"shape \(rows, 2\)"),
        ({"constraints": "equal_opportunity", "y": ["no", "yes"] * 150}, "Set pos_label"),
        ({"z": "sex"}, r"names \['sex'\], which X lacks"),
        ({"z": "sex", "X": np.zeros((300, 2))}, "no column names"),
        ({"z": ["a", "b"] * 75}, "150 rows, but X has 300"),
        ({"z": ["a"] * 300}, "only one group"),
        ({"y": [None, 1] * 150}, "y has missing"),
    ],
)
def test_bad_input_is_named(few, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(few, **arguments)
