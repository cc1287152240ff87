"""No setting is dropped in silence, and settings that are allowed together work together."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from torch import nn

import skfairdc
from skfairdc import FairnessWarning, FairProjectionClassifier
from skfairdc.audit import before_and_after
from skfairdc.constraints import Bound, Parity

NETWORKS = ["DistanceCovarianceClassifier", "FairNetClassifier", "FairScratchTicketClassifier"]
LOOSE = Parity("selection_rate", max_gap=0.5)
FLOOR = Bound("tpr", at_least=0.97)


def make(name, **parameters):
    if name == "FairProjectionClassifier":
        return FairProjectionClassifier(LogisticRegression(), random_state=0, **parameters)
    quick = {"max_epochs": 4, "learning_rate": 0.03, "batch_size": 100, "random_state": 0}
    return getattr(skfairdc, name)(**quick | parameters)


def linear():
    """Made within a fit, whose seed then fixes its weights."""
    return nn.Linear(3, 1)


def fit(model, data, **given):
    return model.fit(data.X, data.y, **{"sensitive_features": data.z} | given)


@pytest.mark.parametrize("weight", [0, 2])
@pytest.mark.parametrize("name", [*NETWORKS, "DistanceCovarianceRegressor"])
@pytest.mark.parametrize("promise", [{"confidence": 0.9}, {"correction": "known"}], ids=str)
def test_a_promise_needs_steering(few, name, weight, promise):
    with pytest.raises(ValueError, match=rf'{next(iter(promise))}=.*Set fairness_weight="auto"'):
        fit(make(name, fairness_weight=weight, **promise), few)


@pytest.mark.parametrize("weight", [0, 2])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_bound_needs_steering(few, name, weight):
    with pytest.raises(ValueError, match=r'Bound\(.tpr.*Set fairness_weight="auto"'):
        fit(make(name, fairness_weight=weight, constraints=[LOOSE, FLOOR]), few)


@pytest.mark.parametrize("name", [*NETWORKS, "FairProjectionClassifier"])
@pytest.mark.parametrize(
    ("idle", "others"),
    [
        ({"max_gap": 0.01}, {"constraints": LOOSE}),
        ({"agg": "mean"}, {"constraints": LOOSE}),
        ({"confidence": 0.9}, {"constraints": []}),
        ({"correction": "known"}, {"constraints": []}),
    ],
    ids=str,
)
def test_an_idle_setting_is_named(few, name, idle, others):
    with pytest.warns(FairnessWarning, match=f"{next(iter(idle))}=.* has no effect"):
        fit(make(name, **idle, **others), few)


@pytest.mark.parametrize("name", ["FairNetClassifier", "DistanceCovarianceRegressor"])
@pytest.mark.parametrize(
    ("idle", "others"),
    [
        ({"dual_step": 5}, {"max_gap": 0.9}),
        ({"max_gap": 0.01}, {"fairness_weight": 1}),
        ({"hidden_layer_sizes": 8}, {"module": linear, "encoding": None, "max_gap": 0.9}),
        ({"categorical_features": [0]}, {"encoding": None, "max_gap": 0.9}),
    ],
    ids=lambda each: next(iter(each)),
)
@pytest.mark.filterwarnings("ignore:.*says little")  # of a linear model after a dozen steps
def test_an_idle_setting_of_a_network_is_named(few, name, idle, others):
    with pytest.warns(FairnessWarning, match=f"{next(iter(idle))}=.* has no effect"):
        fit(make(name, **idle, **others), few)


@pytest.mark.parametrize("name", [*NETWORKS, "FairProjectionClassifier"])
@pytest.mark.parametrize("constraints", ["demographic_parity", "equalized_odds"])
def test_the_label_is_no_attribute(few, name, constraints):
    labels = np.where(few.y, "yes", "no")
    for attribute in (labels, pd.DataFrame({"sex": few.z, "hired": 1 - few.y})):
        with pytest.raises(ValueError, match="label given as the attribute"):
            fit(make(name, constraints=constraints), few, sensitive_features=attribute)


def test_the_target_is_no_attribute(few):
    with pytest.raises(ValueError, match="label given as the attribute"):
        make("DistanceCovarianceRegressor").fit(few.X, few.merit, sensitive_features=2 * few.merit)


@pytest.mark.parametrize("name", ["DistanceCovarianceClassifier", "FairProjectionClassifier"])
@pytest.mark.parametrize(("rare", "said"), [(1, "selected"), (0, "refused")])
def test_a_gap_says_little_whichever_decision_is_rare(draw, name, rare, said):
    data = draw(8000)
    data.y = np.where(data.merit > 3.5, rare, 1 - rare)
    with pytest.warns(FairnessWarning, match=f"says little when only .* are {said}.*min_ratio"):
        fit(make(name, max_gap=0.04), data)


@pytest.mark.parametrize("name", NETWORKS)
def test_training_alone_takes_labelled_validation_rows(draw, name):
    held = draw(2000, seed=1)
    given = {"X_val": held.X, "y_val": held.y, "sensitive_features_val": held.z}
    model = fit(make(name, correction=False, max_gap=0.15), draw(2000), **given)
    assert model.gap_ < 0.16
    assert np.isfinite(model.history_[:, "valid_loss"]).all()


@pytest.mark.parametrize("name", NETWORKS)
def test_an_unconstrained_model_that_is_constant_gets_the_warning(few, name):
    with pytest.warns(FairnessWarning, match="constant"):
        make(name, fairness_weight=0, encoding=None).fit(0 * few.X, few.y)


@pytest.mark.parametrize("name", [*NETWORKS, "FairProjectionClassifier"])
def test_the_audit_shows_what_a_floor_changed(people, name):
    model = make(name, constraints=FLOOR, correction=False).fit(people.X, people.y)
    # A wrapped classifier is refitted to the floor, so nothing is changed after it.
    assert model.changed_share_ > 0.03 if name in NETWORKS else model.changed_share_ == 0
    changed = before_and_after(model, people.X)["changed"].mean()
    assert changed == pytest.approx(model.changed_share_, abs=0.002)
