"""Scores that come from elsewhere."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss

from skfairdc import FairnessWarning, FairProjectionClassifier, ScoreColumn
from skfairdc.metrics import delta_dp


def log_odds(people):
    return 3 * people.X["skill"] + 3 * (people.z - 0.5)


SCALES = {"points": lambda x: np.rint(600 + 40 * x), "odds": np.exp, "negative": lambda x: x - 99}


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_any_scale_is_calibrated_and_keeps_its_order(people, unseen, scale):
    X, X_new = (pd.DataFrame({"score": scale(log_odds(each))}) for each in (people, unseen))
    probabilities = ScoreColumn("score").fit(X, people.y).predict_proba(X_new)[:, 1]
    assert log_loss(unseen.y, probabilities) < log_loss(unseen.y, expit(log_odds(unseen))) + 0.01
    assert (np.diff(probabilities[X_new["score"].argsort()]) >= 0).all()


def test_probabilities_are_taken_as_they_are(few):
    X = np.column_stack([few.X["noise"], expit(log_odds(few) / 5)])
    model = ScoreColumn(1).fit(X, few.y)
    assert_allclose(model.predict_proba(X)[:, 1], X[:, 1])
    with pytest.raises(ValueError, match="held probabilities in fit"):
        model.predict(100 * X)


def test_mistakes_are_named(few):
    X = few.X.assign(score=log_odds(few))
    with pytest.raises(ValueError, match="no column 'Score'"):
        ScoreColumn("Score").fit(X, few.y)
    with pytest.raises(ValueError, match="missing scores"):
        ScoreColumn("score").fit(X.mask(X > 4), few.y)
    with pytest.warns(FairnessWarning, match="Reverse the scores"):
        ScoreColumn("score").fit(-X, few.y)


def test_the_other_columns_infer_the_group_and_a_higher_score_never_hurts(people, unseen):
    X, X_new = (each.X.assign(score=np.exp(log_odds(each))) for each in (people, unseen))
    model = FairProjectionClassifier(ScoreColumn("score"), max_gap=0.05, random_state=0)
    decisions = model.fit(X, people.y, sensitive_features=people.z).predict(X_new)
    assert delta_dp(unseen.y, decisions, sensitive_features=unseen.z) < 0.1
    assert (model.predict(X_new.assign(score=2 * X_new["score"])) >= decisions).all()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X_new), decisions)


@pytest.mark.parametrize("others", [[], ["noise"]])
def test_with_nothing_to_infer_the_group_from_it_points_to_the_known_one(people, unseen, others):
    X, X_new = (each.X[others].assign(score=log_odds(each)) for each in (people, unseen))
    model = FairProjectionClassifier(ScoreColumn("score"), max_gap=0.05, random_state=0)
    with pytest.warns(FairnessWarning) as caught:
        model.fit(X, people.y, sensitive_features=people.z)
    assert any("next to nothing" in (m := str(w.message)) and '"known"' in m for w in caught)
    model.set_params(correction="known").fit(X, people.y, sensitive_features=people.z)
    decisions = model.predict(X_new, sensitive_features=unseen.z)
    assert delta_dp(unseen.y, decisions, sensitive_features=unseen.z) < 0.1
