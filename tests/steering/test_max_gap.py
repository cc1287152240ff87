"""The promise of max_gap, checked on rows that the model has never seen."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from skfairdc import DistanceCovarianceClassifier, FairnessWarning
from skfairdc.metrics import delta_dp, delta_eo, delta_eopp

GAPS = {"demographic_parity": delta_dp, "equalized_odds": delta_eo, "equal_opportunity": delta_eopp}


def fit(data, sample_weight=None, *, X=None, y=None, z=None, validation=None, **parameters):
    model = DistanceCovarianceClassifier(**{"max_gap": 0.05, "random_state": 0} | parameters)
    X, y, z = data.X if X is None else X, data.y if y is None else y, data.z if z is None else z
    given = dict(zip(["X_val", "y_val", "sensitive_features_val"], validation or (), strict=False))
    return model.fit(X, y, sample_weight, sensitive_features=z, **given)


def gap_of(model, data, *, y=None, z=None, **options):
    y, z = data.y if y is None else y, data.z if z is None else z
    gap = GAPS[model.constraints]
    return gap(y, model.predict(data.X), sensitive_features=z, agg=model.agg, **options)


@pytest.fixture(scope="module")
def crowd(draw):
    return draw(20_000, seed=2)


def test_the_defaults_hold_on_adult(adult):
    model = DistanceCovarianceClassifier(random_state=0)
    model.fit(adult.X, adult.y, sensitive_features=adult.z)
    decisions = model.predict(adult.X_test)
    assert delta_dp(adult.y_test, decisions, sensitive_features=adult.z_test) < 0.035
    assert np.mean(decisions == adult.y_test) > 0.845
    assert log_loss(adult.y_test, model.predict_proba(adult.X_test)) < 0.38
    assert model.gap_ == pytest.approx(0.02, abs=0.002)
    assert model.history_[-1, "penalty"] > 0
    assert model.fairness_weight_ > 0


@pytest.mark.parametrize("constraints", GAPS)
@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_each_criterion_is_met_and_not_overshot(crowd, unseen, constraints, cuts):
    y, y_new = (
        np.digitize(data.merit + np.random.default_rng(9).normal(size=len(data.y)), cuts)
        for data in (crowd, unseen)
    )
    options = {"pos_label": len(cuts)} if constraints == "equal_opportunity" else {}
    model = fit(crowd, y=y, constraints=constraints, **options)
    free = fit(crowd, y=y, constraints=constraints, fairness_weight=0, **options)
    assert gap_of(free, unseen, y=y_new, **options) > 0.09
    assert 0.035 < model.gap_ < 0.053
    four_errors = np.ptp(model.gap_interval_)
    assert four_errors < 0.07
    assert gap_of(model, unseen, y=y_new, **options) == pytest.approx(0.05, abs=four_errors)
    assert model.validation_score_ == pytest.approx(model.score(unseen.X, y_new), abs=0.015)
    assert model.validation_score_ > free.score(unseen.X, y_new) - 0.1


@pytest.mark.parametrize(
    "attribute",
    [
        lambda data: data.X["proxy"],
        lambda data: np.digitize(data.X["proxy"], [-0.3, 0.5, 1]),
        lambda data: pd.DataFrame({"sex": data.z, "old": data.X["noise"] > 0.8}),
    ],
    ids=["continuous", "unequal groups", "intersections"],
)
@pytest.mark.parametrize("agg", ["max", "mean"])
@pytest.mark.filterwarnings("ignore:The columns .* duplicate")  # the attribute is made of them
def test_many_groups(crowd, unseen, attribute, agg):
    model = fit(crowd, z=attribute(crowd), agg=agg)
    assert 0.025 < gap_of(model, unseen, z=attribute(unseen)) < 0.075
    assert model.score(unseen.X, unseen.y) > 0.75


def test_the_gap_is_that_of_the_weighted_rows(crowd, unseen):
    def weights(data):
        return np.where((data.X["skill"] > 0) == data.z, 2.0, 1.0)

    plain, weighted = fit(crowd), fit(crowd, weights(crowd))
    assert gap_of(plain, unseen, sample_weight=weights(unseen)) > 0.2
    assert gap_of(weighted, unseen, sample_weight=weights(unseen)) < 0.07


def test_class_weights_are_honoured(crowd, unseen):
    costly = fit(crowd, class_weight={1: 4})
    assert costly.predict(unseen.X).mean() > 0.62
    assert gap_of(costly, unseen) < 0.07


def test_a_gap_that_already_holds_is_not_corrected(people):
    model = fit(people, max_gap=0.9)
    assert model.changed_share_ == 0
    assert not model.module_.correction.gains


def test_the_changed_share_and_the_module_tell_what_predict_does(people):
    model = fit(people, max_gap=0.22)  # so loose that no penalty goes before the correction
    inputs = torch.tensor(model.encoder_.transform(people.X))
    decisions = model.predict(people.X)
    with torch.no_grad():
        assert_allclose(model.module_(inputs).softmax(1), model.predict_proba(people.X), atol=1e-5)
    model.module_.correction.gains.clear()
    changed = np.mean(model.predict(people.X) != decisions)
    assert changed > 0.005
    assert model.changed_share_ == pytest.approx(changed, abs=0.002)


def test_without_the_correction_no_group_is_inferred(people, unseen):
    model = fit(people, correction=False)
    assert gap_of(model, unseen) < 0.08
    assert model.score(unseen.X, unseen.y) > 0.77
    assert model.module_.head.weight.numel() == model.changed_share_ == 0


def test_a_penalty_on_features_leaves_the_correction_something_to_work_with(adult):
    model = fit(adult, penalize="features", max_gap=0.02)
    assert model.score(adult.X_test, adult.y_test) > 0.843


def test_a_users_module_is_steered(people, unseen):
    module = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1))
    model = fit(people, module=module, encoding=None, max_epochs=8, learning_rate=0.03)
    assert gap_of(model, unseen) < 0.1  # three standard errors above what was asked
    assert model.score(unseen.X, unseen.y) > 0.77


def test_a_confident_model_is_steered(crowd, unseen):
    def separable(data):
        label = data.X["skill"] + data.X["proxy"] > 0.5
        return data.X.assign(skill=data.X["skill"] + 3 * label), label

    (X, y), (X_new, y_new) = separable(crowd), separable(unseen)
    decisions = fit(crowd, X=X, y=y).predict(X_new)
    assert delta_dp(y_new, y_new, sensitive_features=unseen.z) > 0.3
    assert delta_dp(y_new, decisions, sensitive_features=unseen.z) < 0.07
    assert np.mean(decisions == y_new) > 0.75


def test_validation_rows_are_what_is_steered_on(people, crowd, unseen):
    def shifted(data):
        X = data.X.assign(skill=data.X["skill"] + 0.6 * data.z)
        return X, data.y, data.z

    X_new, y_new, z_new = shifted(unseen)
    plain, steered = fit(people), fit(people, validation=shifted(crowd))
    assert delta_dp(y_new, plain.predict(X_new), sensitive_features=z_new) > 0.15
    assert delta_dp(y_new, steered.predict(X_new), sensitive_features=z_new) < 0.07


def test_validation_rows_measure_a_numeric_weight(people, unseen):
    model = fit(people, fairness_weight=1, validation=(unseen.X, unseen.y, unseen.z))
    assert model.gap_ == pytest.approx(gap_of(model, unseen), abs=0.001)
    with pytest.warns(FairnessWarning, match="max_gap=0.05 has no effect"):
        assert not hasattr(model.fit(people.X, people.y, sensitive_features=people.z), "gap_")


def test_validation_rows_must_pass_through_the_pipeline(people, crowd, routing):
    steps = [("scale", StandardScaler()), ("net", DistanceCovarianceClassifier(max_gap=0.05))]
    X, X_val = (50 + 10 * data.X.to_numpy() for data in (people, crowd))
    given = {"X_val": X_val, "y_val": crowd.y, "sensitive_features_val": crowd.z}
    with pytest.raises(ValueError, match="transform_input"):
        Pipeline(steps, transform_input=None).fit(X, people.y, sensitive_features=people.z, **given)
    pipeline = Pipeline(steps)
    pipeline.fit(X, people.y, sensitive_features=people.z, **given)
    assert delta_dp(crowd.y, pipeline.predict(X_val), sensitive_features=crowd.z) < 0.052


def test_warm_start_keeps_its_folds(people):
    model = fit(people, warm_start=True, max_epochs=3)
    assert len(model.fit(people.X, people.y, sensitive_features=people.z).history_) == 6
    with pytest.raises(ValueError, match="same rows"):
        model.fit(people.X[::-1], people.y[::-1], sensitive_features=people.z[::-1])


def test_renaming_the_groups_changes_nothing(people):
    renamed = fit(people, z=np.array(["z", "a"])[people.z])
    assert_array_equal(renamed.predict_proba(people.X), fit(people).predict_proba(people.X))


def test_small_groups_are_named_and_left_out(crowd, unseen):
    z = np.array(["a", "b"], dtype=object)[crowd.z]
    z[:12], z[12] = "rare", "alone"
    with pytest.warns(FairnessWarning, match=r"'rare' \(12 rows\), 'alone' \(1 row\)") as caught:
        model = fit(crowd, z=z)
    assert [warning.filename for warning in caught] == [__file__]
    assert gap_of(model, unseen) < 0.07
    assert model.score(unseen.X, unseen.y) > 0.78


def test_too_few_rows_get_a_warning_and_a_model_that_is_still_fairer(draw, unseen):
    tables = [draw(300, seed) for seed in range(10, 16)]
    with pytest.warns(FairnessWarning, match=r"too few rows.*95% interval"):
        models = [fit(few, max_gap=0.01) for few in tables]
    assert min(model.gap_ for model in models) > 0.04
    free = [gap_of(fit(few, fairness_weight=0), unseen) for few in tables]
    assert np.mean([gap_of(model, unseen) for model in models]) < 0.6 * np.mean(free)


def test_a_constant_model_gets_a_warning(people):
    with pytest.warns(FairnessWarning, match="constant"):
        fit(people, y=np.arange(4000) % 20 == 0)


def test_a_missed_gap_gets_a_warning(people):
    by_proxy = nn.Linear(3, 1)
    by_proxy.load_state_dict({"weight": torch.tensor([[0.0, 1, 0]]), "bias": torch.tensor([-0.5])})
    by_proxy.requires_grad_(False)
    by_proxy = nn.Sequential(by_proxy, nn.PReLU())
    stuck = {"module": by_proxy, "encoding": None, "learning_rate": 1e-9, "max_epochs": 1}
    with pytest.warns(FairnessWarning, match=r"was missed.*correction=True"):
        model = fit(people, correction=False, **stuck)
    assert model.gap_ > 0.7


@pytest.mark.parametrize("constraints", ["demographic_parity", "equalized_odds"])
def test_steering_on_a_sample_of_many_rows_keeps_small_groups_whole(
    monkeypatch, draw, unseen, constraints
):
    many = draw(60_000, seed=3)
    kept = (many.z == 0) | (np.arange(60_000) < 6000)
    arguments = {"X": many.X[kept], "y": many.y[kept], "z": many.z[kept]}
    whole = fit(many, constraints=constraints, **arguments)
    monkeypatch.setattr("skfairdc.steering._plan._MOST_SCORES", 12 * 12_000)
    thinned = fit(many, constraints=constraints, **arguments)
    widths = [np.ptp(model.gap_interval_) for model in (whole, thinned)]
    assert 0.9 * widths[0] < widths[1] < 1.3 * widths[0]
    assert gap_of(thinned, unseen) == pytest.approx(gap_of(whole, unseen), abs=0.015)
    assert thinned.validation_score_ == pytest.approx(whole.validation_score_, abs=0.01)
