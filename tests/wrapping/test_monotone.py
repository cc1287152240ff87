"""A model that declares monotone columns stays monotone in them under the correction."""

import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch
from xgboost import XGBClassifier

from skfairdc import FairProjectionClassifier, Payoff
from skfairdc.steering import Correction
from skfairdc.wrapping._monotone import monotone_columns

pytestmark = pytest.mark.filterwarnings("ignore::skfairdc.FairnessWarning")


def applicants(people):
    """Income helps, and also shows the group, so that a correction would hold it against a row."""
    income = people.z + 0.3 * people.X["noise"]
    return Bunch(
        X=people.X.assign(noise=income).rename(columns={"noise": "income"}), y=people.y, z=people.z
    )


def boosting(**declared):
    return HistGradientBoostingClassifier(max_iter=20, max_depth=3, **declared)


def reordered(last):
    columns = make_column_transformer((StandardScaler(), ["income", "proxy", "skill"]))
    return make_pipeline(columns, last)


LIGHT = {"n_estimators": 20, "num_leaves": 8, "n_jobs": 1, "verbose": -1}
MODELS = {
    "by name": boosting(monotonic_cst={"income": 1}),
    "LightGBM": LGBMClassifier(**LIGHT, monotone_constraints=[0, 0, 1]),
    "XGBoost": XGBClassifier(n_estimators=20, max_depth=3, monotone_constraints="(0,0,1)"),
    "in a Pipeline": reordered(boosting(monotonic_cst=[1, 0, 0])),
    "calibrated": CalibratedClassifierCV(boosting(monotonic_cst=[0, 0, 1]), cv=2),
}


def worst_fall(model, X):
    """In the probability of approval, as the income rises."""
    rows = [model.predict_proba(X.assign(income=each))[:, 1] for each in np.linspace(-1, 2, 7)]
    return -np.diff(rows, axis=0).min()


def fit(estimator, data, **parameters):
    usual = {"group_estimator": LogisticRegression(), "max_gap": 0.05, "random_state": 0}
    model = FairProjectionClassifier(estimator, **usual | parameters)
    return model.fit(data.X, data.y, sensitive_features=data.z)


@pytest.mark.parametrize("estimator", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("is_frozen", [False, True])
def test_more_income_never_hurts(draw, people, estimator, is_frozen):
    data, other = applicants(people), applicants(draw(2000, seed=1))
    if is_frozen:
        estimator = FrozenEstimator(pickle.loads(pickle.dumps(estimator)).fit(other.X, other.y))
    model = pickle.loads(pickle.dumps(fit(estimator, data)))
    assert model.changed_share_ > 0.05
    assert worst_fall(model, other.X) < 1e-6


def test_without_the_declaration_it_does(people):
    data = applicants(people)
    assert worst_fall(fit(boosting(), data), data.X) > 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"group_estimator": None},
        {"constraints": "equalized_odds", "max_gap": 0.02},
        {"constraints": "equalized_odds", "correction": "known"},
        {"constraints": "score_parity"},
        {"correction": False},
    ],
    ids=str,
)
def test_under_other_requests_and_once_steered_anew(draw, people, options):
    data, new = applicants(people), applicants(draw(2000, seed=1))
    X, X_new = data.X.assign(sex=data.z), new.X.assign(sex=new.z)
    model = fit(MODELS["by name"], Bunch(X=X, y=data.y, z="sex"), **options)
    assert worst_fall(model, X_new) < 1e-6
    if model.correction:
        assert worst_fall(model.steer(X_new, new.y, sensitive_features="sex"), X) < 1e-6


def test_decisions_under_a_payoff_and_equalized_odds(people):
    data, payoff = applicants(people), Payoff(tp=1, fp=-2)
    model = fit(MODELS["by name"], data, objective=payoff, constraints="equalized_odds")
    decisions = [model.predict(data.X.assign(income=each)) for each in np.linspace(-1, 2, 7)]
    assert model.changed_share_ > 0.01
    assert np.diff(decisions, axis=0).min() == 0


def test_a_price_on_the_label_cannot_turn_the_order_of_the_scores():
    gains = [np.array([[[0.0, 1.5]], [[0.0, -2.0]]])]  # for all rows: (labels, cells, decisions)
    logits = np.linspace(-3, 3, 9) * np.arange(2)[None, :, None]
    leads = {
        flag: np.diff(
            Correction(gains, np.zeros(2), np.zeros(2), most_fall=2 if flag else None)(logits, []).T
        )
        for flag in (False, True)
    }
    assert leads[False][0] > 0 > leads[False][-1]
    assert (np.diff(leads[True][:, 0]) >= 0).all()


@pytest.mark.parametrize(
    ("declared", "options", "cause"),
    [
        ([1, 1, 1], {}, "no other column"),
        ([0, 0, 1], {"objective": Payoff(tp="income", fp=-1)}, "objective reads"),
    ],
)
def test_a_request_that_rules_it_out_is_refused(few, declared, options, cause):
    with pytest.raises(ValueError, match=f"{cause}.*correction=False"):
        fit(boosting(monotonic_cst=declared), applicants(few), **options)


@pytest.mark.parametrize(
    "notation", ["(0,-1,1)", "1:-1, 2:1", "proxy:-1,income:1", {"proxy": -1, 2: 1, 0: 0}, (0, 1, 1)]
)
def test_each_librarys_notation_is_read(few, notation):
    model = LGBMClassifier(monotone_constraints=notation)
    assert monotone_columns(model, applicants(few).X) == [1, 2]
