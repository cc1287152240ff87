"""steer: a correction for a population that has moved, with no training."""

import pickle

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils import Bunch

from skfairdc import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
    FairProjectionClassifier,
    FairScratchTicketClassifier,
    Payoff,
)
from skfairdc.constraints import Parity
from skfairdc.export import to_onnx
from skfairdc.metrics import delta_dp, delta_eo, delta_ks

RATIO = Parity("selection_rate", min_ratio=0.8)


def projection(**parameters):
    return FairProjectionClassifier(LogisticRegression(), **parameters)


@pytest.fixture(scope="module")
def moved(draw):
    """Recent rows and later ones. Few of group 0 are skilled, and it has become the minority."""

    def rows(n_rows, seed):
        people = draw(n_rows, seed)
        kept = (people.z == 1) | (people.X["skill"] + people.X["noise"] < 0.3).to_numpy()
        return Bunch(**{name: part[kept] for name, part in people.items()})

    return rows(6000, 3), rows(40_000, 4)


def fit(data, kind=DistanceCovarianceClassifier, y=None, **parameters):
    model = kind(random_state=0, **parameters)
    return model.fit(data.X, data.y if y is None else y, sensitive_features=data.z)


@pytest.mark.parametrize(
    "kind", [DistanceCovarianceClassifier, FairScratchTicketClassifier, projection]
)
def test_a_budget_and_a_ratio_hold_again_with_no_labels(people, moved, kind):
    recent, later = moved
    model = fit(people, kind, constraints=RATIO, selection_rate=0.4)
    before, evidence = model.predict(later.X), model.constraints_.copy()
    copy = model.steer(recent.X, sensitive_features=recent.z)
    decisions, (low, high) = copy.predict(later.X), copy.constraints_.loc[0, ["low", "high"]]
    assert RATIO(later.y, before, sensitive_features=later.z) < 0.6
    reached = RATIO(later.y, decisions, sensitive_features=later.z)
    assert reached == pytest.approx(0.8, abs=high - low)
    assert decisions.mean() == pytest.approx(0.4, abs=3 * np.sqrt(0.24 / len(recent.y)))
    assert not hasattr(copy, "validation_score_")
    assert_array_equal(pickle.loads(pickle.dumps(copy)).predict(later.X), decisions)
    assert_array_equal(model.predict(later.X), before)
    assert model.constraints_.equals(evidence)


@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": {1: 3}},
        {"objective": Payoff(tp=1, fp=-2)},
        {"correction": "known"},
        {"constraints": "score_parity"},
    ],
    ids=str,
)
def test_the_rest_of_the_request_stays_in_force(people, draw, moved, options):
    (recent, later), alike = moved, draw(6000, seed=5)
    model = fit(people, max_gap=0.08, **options)
    given = {"sensitive_features": later.z}
    decisions = model.steer(recent.X, sensitive_features=recent.z).predict(later.X, **given)
    assert delta_dp(later.y, decisions, **given) < 0.08 + 0.05
    same = model.steer(alike.X, sensitive_features=alike.z)
    assert np.mean(same.predict(later.X, **given) == model.predict(later.X, **given)) > 0.95


def test_a_rate_that_depends_on_the_label_needs_it(people, moved):
    recent, later = moved
    model = fit(people, constraints="equalized_odds", max_gap=0.08)
    with pytest.raises(ValueError, match="steer needs y"):
        model.steer(recent.X, sensitive_features=recent.z)
    copy = model.steer(recent.X, recent.y, sensitive_features=recent.z)
    low, high = copy.gap_interval_
    gap = delta_eo(later.y, copy.predict(later.X), sensitive_features=later.z)
    assert gap == pytest.approx(copy.gap_, abs=high - low)
    assert copy.constraints_["holds"].all()


def test_a_regressor_and_its_export(people, moved, tmp_path):
    recent, later = moved
    model = fit(people, DistanceCovarianceRegressor, people.merit, max_gap=0.1)
    copy = model.steer(recent.X, sensitive_features=recent.z)
    before, after = (each.predict(later.X) for each in (model, copy))
    given = {"sensitive_features": later.z}
    assert delta_ks(later.y, after, **given) < 0.15 < 0.2 < delta_ks(later.y, before, **given)
    to_onnx(copy, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (served,) = session.run(None, {name: later.X[[name]].to_numpy() for name in later.X})
    assert_allclose(served.ravel(), after, atol=1e-4)


def test_the_groups_may_be_named_and_ordered_otherwise(people, moved):
    recent, later = moved
    model = fit(people, max_gap=0.08)
    named = np.array(["b", "a"])[recent.z]
    first, second = (model.steer(recent.X, sensitive_features=z) for z in (recent.z, named))
    assert np.mean(first.predict(later.X) == second.predict(later.X)) > 0.99


def test_a_wrapped_classifier_keeps_its_own_threshold(people, moved):
    classifier = FixedThresholdClassifier(LogisticRegression(), threshold=0.8)
    model = fit(people, lambda **given: FairProjectionClassifier(classifier, **given), max_gap=0.1)
    copy = model.steer(moved[0].X, sensitive_features=moved[0].z)
    assert copy.threshold_ == pytest.approx(0.8)


@pytest.mark.parametrize("options", [{"correction": False}, {"fairness_weight": 1}], ids=str)
def test_with_no_correction_it_says_so(people, options):
    with pytest.raises(NotFittedError):
        DistanceCovarianceClassifier().steer(people.X, sensitive_features=people.z)
    model = fit(people, **options, **{"max_gap": 0.1} if "correction" in options else {})
    with pytest.raises(ValueError, match=f"no correction to refit: under {next(iter(options))}"):
        model.steer(people.X, sensitive_features=people.z)
