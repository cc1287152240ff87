"""What compare shows besides accuracy and the two gaps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import KFold

from skfairdc import FairProjectionClassifier
from skfairdc.constraints import Bound, Parity
from skfairdc.model_selection import compare

RATIO = Parity("selection_rate", by="sex", min_ratio=0.8)
FLOOR = Bound("tpr", by="town", at_least=0.7)
LINEAR = FairProjectionClassifier(LogisticRegression(), group_estimator=LogisticRegression())


def attributes(data):
    return pd.DataFrame({"sex": data.z, "town": np.where(data.X["noise"] > 0, "north", "south")})


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()], ids=str)
@pytest.mark.parametrize("favourable", ["no", "yes"])
def test_the_figures_are_those_of_the_favourable_class(people, model, favourable):
    X, y, z = people.X, np.array(["no", "yes"])[people.y], attributes(people)
    options = {"constraints": [RATIO, FLOOR], "pos_label": favourable, "cv": KFold(2)}
    table = compare({"model": model}, X, y, sensitive_features=z, verbose=False, **options)
    folds = []
    for train, test in KFold(2).split(X):
        fitted = clone(model).fit(X.iloc[train], y[train])
        rows = z.iloc[test].assign(
            selected=fitted.predict(X.iloc[test]) == favourable, positive=y[test] == favourable
        )
        scores = fitted.decision_function(X.iloc[test]) * (1 if favourable == "yes" else -1)
        both, by_sex = (rows.groupby(by)["selected"].mean() for by in (["sex", "town"], "sex"))
        folds.append(
            {
                "selection_rate": rows["selected"].mean(),
                "recall": recall_score(rows["positive"], rows["selected"]),
                "auc": roc_auc_score(rows["positive"], scores),
                "ratio": both.min() / both.max(),
                repr(RATIO): by_sex.min() / by_sex.max(),
                repr(FLOOR): rows[rows["positive"]].groupby("town")["selected"].mean().min(),
            }
        )
    for name, values in pd.DataFrame(folds).items():
        shown = table.loc["model", [name, f"{name}_std"]].astype(float)
        assert_allclose(shown, [values.mean(), values.std(ddof=0)], atol=1e-9)


def test_a_collapse_shows_although_its_ratio_is_perfect(few):
    models = {"nobody": DummyClassifier(strategy="constant", constant=0)}
    row = compare(models, few.X, few.y, sensitive_features=few.z, verbose=False).loc["nobody"]
    assert row[["ratio", "selection_rate", "recall", "auc"]].tolist() == [1, 0, 0, 0.5]


def test_our_models_hold_constraints_on_attributes_with_holes(draw):
    people = draw(12_000)
    z = attributes(people).mask(np.random.default_rng(0).random((12_000, 2)) < 0.3)
    inferred = clone(LINEAR).set_params(constraints=[RATIO, FLOOR])
    models = {"inferred": inferred, "known": clone(inferred).set_params(correction="known")}
    options = {"constraints": RATIO, "missing_attribute": "ignore", "cv": 2, "verbose": False}
    table = compare(models, people.X, people.y, sensitive_features=z, **options)
    assert table["error"].dropna().tolist() == []
    assert table["needs_attribute"].tolist() == [False, True]
    assert_allclose(table[repr(RATIO)], 0.8, atol=0.06)


def test_among_three_classes_the_favourable_one_must_be_named(people):
    y = np.digitize(people.merit, [-1, 1])

    def row(**options):
        models = {"plain": LogisticRegression()}
        options |= {"sensitive_features": attributes(people), "cv": 2, "verbose": False}
        return compare(models, people.X, y, **options).loc["plain"]

    assert row()[["ratio", "recall", "auc"]].isna().all()
    assert row(pos_label=2)["selection_rate"] == pytest.approx(np.mean(y == 2), abs=0.04)
    with pytest.raises(ValueError, match="pos_label"):
        row(constraints=RATIO)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [("equalized_odds", "not a name"), (Parity("tpr", by="age", max_gap=0.1), "no column 'age'")],
)
def test_a_constraint_that_cannot_be_measured_is_refused_before_any_fit(few, constraints, message):
    options = {"sensitive_features": attributes(few), "constraints": constraints, "verbose": False}
    with pytest.raises(ValueError, match=message):
        compare({"plain": LogisticRegression()}, few.X, few.y, **options)
