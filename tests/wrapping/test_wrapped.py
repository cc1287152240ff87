"""What can be wrapped, as the classifier or as the model of the groups."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skfairdc import FairProjectionClassifier

pytestmark = pytest.mark.filterwarnings("ignore::skfairdc.FairnessWarning")


@pytest.fixture(params=["estimator", "group_estimator"])
def fit(request, few):
    def with_model(model, weights=None):
        models = {"estimator": LogisticRegression(), "group_estimator": LogisticRegression()}
        wrapper = FairProjectionClassifier(**models | {request.param: model}, max_gap=0.25)
        return wrapper.fit(few.X, few.y, weights, sensitive_features=few.z)

    return with_model


def scaled(step):
    return Pipeline([("scale", StandardScaler()), ("last", step)])


def searched(step):
    return GridSearchCV(step, {}, cv=2)


@pytest.mark.parametrize(
    "nest",
    [
        scaled,
        lambda step: scaled(scaled(step)),
        lambda step: searched(scaled(step)),
        lambda step: scaled(searched(step)),
    ],
    ids=["pipeline", "nested", "search of a pipeline", "pipeline of a search"],
)
def test_weights_are_refused_unless_the_last_step_takes_them(fit, nest):
    weights = 1 + np.arange(300) % 2
    with pytest.raises(ValueError, match=r"^KNeighborsClassifier\(\) takes no sample_weight"):
        fit(nest(KNeighborsClassifier()), weights)
    fit(nest(LogisticRegression()), weights)


class Booster:
    """As a boosting library's own model, which only predicts."""

    def predict(self, X):
        return np.full(len(X), 0.5)


class CopiesItsList(ClassifierMixin, BaseEstimator):
    """As CatBoost does with cat_features, so that a clone's parameter is not the one given."""

    def __init__(self, cat_features):
        self.cat_features = cat_features[:]

    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


@pytest.mark.parametrize("hold", [lambda model: model, FrozenEstimator, make_pipeline])
@pytest.mark.parametrize(
    ("model", "advice"),
    [
        (Booster(), "got a Booster.*XGBClassifier"),
        (LinearRegression(), "must be a classifier"),
        (LogisticRegression, "an instance, not a class"),
    ],
    ids=["booster", "regressor", "class"],
)
def test_what_is_no_classifier_is_refused_with_advice(fit, hold, model, advice):
    with pytest.raises(ValueError, match=advice):
        fit(hold(model))


def test_a_search_over_a_wrapped_booster_gives_the_advice_too(few):
    with pytest.raises(ValueError, match="got a Booster"):
        searched(FairProjectionClassifier(FrozenEstimator(Booster()))).fit(few.X, few.y)


def test_a_model_that_cannot_be_cloned_gets_advice_that_works(fit, draw):
    with pytest.raises(ValueError, match=r"cannot be cloned.*as a tuple.*FrozenEstimator"):
        fit(CopiesItsList(["town"]))
    fit(CopiesItsList(("town",)))
    earlier = draw(300, seed=1)
    fit(FrozenEstimator(CopiesItsList(["town"]).fit(earlier.X, earlier.y)))


def test_a_frozen_model_must_be_fitted(fit):
    with pytest.raises(ValueError, match="Fit it first"):
        fit(FrozenEstimator(LogisticRegression()))
