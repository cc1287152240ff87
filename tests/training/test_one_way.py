"""Only fairness parameters choose the algorithm. A training parameter changes its own value."""

import inspect
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Bunch
from skorch.callbacks import Callback
from torch import nn

from skfairdc import (
    DistanceCovarianceClassifier,
    FairnessWarning,
    FairProjectionClassifier,
    FairScratchTicketClassifier,
)
from skfairdc.audit import before_and_after
from skfairdc.metrics import delta_dp


def fit(data, kind=DistanceCovarianceClassifier, **parameters):
    aim = {} if "fairness_weight" in parameters else {"max_gap": 0.05}
    model = kind(**aim | {"random_state": 0} | parameters)
    return model.fit(data.X, data.y, sensitive_features=data.z)


def gap(data, decisions):
    return delta_dp(data.y, decisions, sensitive_features=data.z)


@pytest.mark.parametrize(
    "aim", [{}, {"correction": False}, {"fairness_weight": 0}, {"fairness_weight": 2}], ids=str
)
def test_settings_that_change_no_value_change_no_answer(people, aim):
    usual = fit(people, **aim).predict_proba(people.X)
    for idle in ({"callbacks": [Callback()]}, {"warm_start": True}, {"hidden_layer_sizes": 32}):
        assert_array_equal(fit(people, **aim, **idle).predict_proba(people.X), usual)


class CountRows(Callback):
    seen = 0

    def on_batch_end(self, net, batch, training, **_):
        CountRows.seen += training * len(batch[1])


@pytest.mark.filterwarnings("ignore::skfairdc.FairnessWarning")  # some are hardly trained
@pytest.mark.parametrize("max_epochs", [1, 2, 4, 9])
@pytest.mark.parametrize("aim", [{}, {"correction": False}, {"max_gap": 0.9}], ids=str)
def test_max_epochs_is_the_whole_budget(people, aim, max_epochs):
    CountRows.seen = 0
    model = fit(people, max_epochs=max_epochs, callbacks=[CountRows()], **aim)
    assert model.history_[:, "epoch"] == list(range(1, max_epochs + 1))
    assert CountRows.seen == max_epochs * len(people.y)


def convolutional():
    layers = nn.Conv2d(3, 8, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(8, 2))


@pytest.mark.parametrize("module", [None, convolutional])
def test_within_a_budget_the_penalty_closes_half_of_the_gap(draw, faces, module):
    train, new = ((faces if module else draw)(4000, seed) for seed in (0, 1))
    options = {"module": module, "max_epochs": 10, "learning_rate": 0.02}
    before = before_and_after(fit(train, **options), new.X)["decision_before"]
    assert gap(new, before) < gap(new, fit(train, fairness_weight=0, **options).predict(new.X)) / 2


def test_a_penalty_that_overshoots_on_the_validation_rows_is_taken_back(draw):
    def biased(data, kept_share):
        """Most rows whose label goes against their group's are left out."""
        kept = (data.y == data.z) | (np.arange(len(data.y)) % 10 < 10 * kept_share)
        return data.X[kept], data.y[kept], data.z[kept]

    def balanced(data):
        cells = [np.flatnonzero(2 * data.y + data.z == each)[:1500] for each in range(4)]
        rows = np.concatenate(cells)
        return Bunch(X=data.X.iloc[rows], y=data.y[rows], z=data.z[rows])

    X, y, z = biased(draw(20_000), 0.3)
    validation, new = balanced(draw(12_000, seed=1)), balanced(draw(12_000, seed=2))
    given = {"X_val": validation.X, "y_val": validation.y, "sensitive_features_val": validation.z}
    model = DistanceCovarianceClassifier(random_state=0).fit(X, y, sensitive_features=z, **given)
    free = DistanceCovarianceClassifier(fairness_weight=0, random_state=0).fit(X, y)
    assert model.fairness_weight_ > 0
    before = before_and_after(model, new.X)["decision_before"]
    assert gap(new, before) < gap(new, free.predict(new.X)) / 2


def projection(**parameters):
    return FairProjectionClassifier(LogisticRegression(), **parameters)


@pytest.mark.parametrize("kind", [DistanceCovarianceClassifier, projection])
@pytest.mark.parametrize(("cv", "n_members"), [("auto", 4), (2, 2), (0.4, 1)])
def test_cv_says_how_many_members_there_are(people, unseen, kind, cv, n_members):
    model = pickle.loads(pickle.dumps(fit(people, kind, cv=cv, max_gap=0.1)))
    found = len(model.estimators_) if kind is projection else model.module_.n_members
    assert found == n_members
    low, high = model.gap_interval_
    assert gap(unseen, model.predict(unseen.X)) == pytest.approx(model.gap_, abs=high - low)


class Large(nn.Module):
    trained_on = 0

    def __init__(self):
        super().__init__()
        self.unused, self.last = nn.Parameter(torch.zeros(10**6)), nn.LazyLinear(2)

    def forward(self, inputs):
        Large.trained_on += self.training * len(inputs)
        return self.last(inputs)


def test_a_large_module_is_trained_once_and_never_on_the_rows_that_measure_it(people):
    Large.trained_on = 0
    model = fit(people, module=Large, max_epochs=4, learning_rate=0.03, max_gap=0.1)
    assert len(model.module_.members) == 1
    assert Large.trained_on == 4 * 3000


def test_a_cv_that_cannot_be_used_is_named(few, people):
    with pytest.raises(ValueError, match="cv must be"):
        fit(few, cv=1)
    validation = {"X_val": people.X, "y_val": people.y, "sensitive_features_val": people.z}
    with pytest.warns(FairnessWarning, match="cv=3 has no effect"):
        DistanceCovarianceClassifier(max_gap=0.2, cv=3).fit(
            few.X, few.y, sensitive_features=few.z, **validation
        )


def ending_in(*last):
    return nn.Sequential(nn.LazyLinear(16), nn.ReLU(), *last)


@pytest.mark.parametrize(
    "options",
    [
        {"hidden_layer_sizes": ()},
        {"hidden_layer_sizes": 300},
        {"module": ending_in(nn.Linear(16, 1)), "max_epochs": 10},
        {"module": ending_in(nn.Linear(16, 2), nn.LogSoftmax(1)), "max_epochs": 20},
        {"kind": FairScratchTicketClassifier},
    ],
    ids=["linear", "many features", "one logit", "no last layer", "ticket"],
)
def test_with_no_correction_the_evidence_is_about_the_members_alone(draw, people, options):
    options = dict(options)
    model = options.pop("kind", DistanceCovarianceClassifier)(
        max_gap=0.05, correction=False, random_state=0, **options
    )
    train = draw(4000, seed=1)
    validation = {"X_val": people.X, "y_val": people.y, "sensitive_features_val": people.z}
    model.fit(train.X, train.y, sensitive_features=train.z, **validation)
    outputs, _ = model.module_.members(torch.from_numpy(model.encoder_.transform(people.X)))
    decisions = outputs[0].argmax(0).numpy()
    assert model.module_.head.weight.numel() == 0
    assert_allclose(np.mean(decisions == people.y), model.validation_score_, atol=1e-3)
    assert gap(people, decisions) < 0.051


def test_a_signature_begins_with_what_a_user_sets_first(estimator):
    names = list(inspect.signature(type(estimator)).parameters)
    assert not {"prepare", "fit_prepared"} & set(dir(estimator))
    assert "max_gap" not in names or names.index("max_gap") < 4
    assert all(f"{each}\n" in estimator.__doc__ for each in ("See Also", "References", "Examples"))
