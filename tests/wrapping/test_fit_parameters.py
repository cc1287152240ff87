"""What fit is given for the wrapped classifier reaches it, with routing on or off."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, early_stopping
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier

from skfairdc import FairProjectionClassifier


def wrap(estimator, **parameters):
    usual = {"group_estimator": LogisticRegression(), "max_gap": 0.1, "random_state": 0}
    return FairProjectionClassifier(estimator, **usual | parameters)


def light():
    return LGBMClassifier(n_estimators=500, learning_rate=0.3, n_jobs=1, verbose=-1)


@pytest.mark.parametrize("correction", [True, False])
def test_boosters_stop_early_on_rows_that_still_have_the_attribute(people, few, correction):
    X, X_stop = people.X.assign(sex=people.z), few.X.assign(sex=few.z)
    stop = {"eval_X": X_stop, "eval_y": few.y, "callbacks": [early_stopping(3, verbose=False)]}
    model = wrap(light(), correction=correction).fit(X, people.y, sensitive_features="sex", **stop)
    assert all(0 < each.best_iteration_ < 50 for each in model.estimators_)

    model.set_params(estimator=XGBClassifier(n_estimators=500, early_stopping_rounds=3))
    model.fit(X, people.y, sensitive_features="sex", eval_set=[(X_stop, few.y)], verbose=False)
    assert all(each.best_iteration < 50 for each in model.estimators_)


def test_with_routing_off_a_prefix_names_its_own_validation_rows(people, few):
    booster = HistGradientBoostingClassifier(early_stopping=True, validation_fraction=None)
    own = {"estimator__X_val": few.X, "estimator__y_val": few.y}
    model = wrap(booster).fit(people.X, people.y, sensitive_features=people.z, **own)
    assert len(model.estimators_) == 4
    assert all(len(each.validation_score_) for each in model.estimators_)


@pytest.mark.usefixtures("routing")
def test_with_routing_on_it_gets_what_it_requests_through_a_pipeline_and_a_search(people, few):
    booster = light().set_fit_request(eval_X=True, eval_y="labels", callbacks=True)
    params = {"eval_X": few.X, "labels": few.y, "callbacks": [early_stopping(3, verbose=False)]}
    params["sensitive_features"] = people.z
    model = wrap(Pipeline([("booster", booster)]))
    found = cross_validate(model, people.X, people.y, params=params, cv=2, return_estimator=True)
    assert 0 < found["estimator"][0].estimators_[0][-1].best_iteration_ < 50
    with pytest.raises(TypeError, match=r"set_fit_request\(init_score=True\)"):
        model.fit(people.X, people.y, sensitive_features=people.z, init_score=people.merit)


class Notes(LogisticRegression):
    def fit(self, X, y, sample_weight=None, copy_of_skill=None):
        self.agrees_ = np.array_equal(X["skill"], copy_of_skill)
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("correction", [True, False])
def test_a_value_for_each_row_goes_with_its_row(people, correction):
    given = {"sensitive_features": people.z, "copy_of_skill": people.X["skill"].tolist()}
    model = wrap(Notes(), correction=correction)
    model.fit(people.X, people.y, np.arange(4000) % 5, **given)
    assert all(each.agrees_ for each in model.estimators_)
