"""Rows that come after the fit get the answers of clean rows, or a message that names a column."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from fairlearn.reductions import DemographicParity, GridSearch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier

from skfairdc import FairnessWarning, FairProjectionClassifier
from skfairdc.inputs import TableEncoder
from skfairdc.model_selection import FairlearnAdapter

# fairlearn's reductions use calls that pandas is retiring.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:fairlearn")

TOWNS = np.array(["São Paulo", "Zürich", "New York", "None"])


def table(data):
    """The skill, which decides the label, is told only through categories."""
    level = np.digitize(data.X["skill"], [-0.7, 0, 0.7])
    return pd.DataFrame(
        {
            "proxy": data.X["proxy"],
            "flag": (data.X["noise"] > 0).astype(int),
            "code": pd.Categorical(level + 1),
            "padded": pd.Categorical([f"0{each}" for each in level]),
            "town": pd.Categorical(TOWNS[level]),
            "day": pd.Categorical([f"2020-03-0{each + 1}" for each in level]),
        }
    )


@pytest.fixture(scope="module")
def models(draw, quick_estimators):
    data, boosting = draw(1000), HistGradientBoostingClassifier(max_iter=10)
    wrappers = [
        FairProjectionClassifier(boosting, group_estimator=boosting, max_gap=0.2, random_state=0),
        FairlearnAdapter(GridSearch(boosting, DemographicParity(), grid_size=3)),
    ]
    return [
        model.fit(table(data), data.y, sensitive_features=data.z)
        for model in (*quick_estimators, *wrappers)
    ]


@pytest.fixture
def X(draw):
    return table(draw(200, seed=1))


def through_csv(X):
    return pd.read_csv(io.StringIO(X.to_csv(index=False)))


def respelt(name, spell):
    return lambda X: X.assign(**{name: [spell(value) for value in X[name]]})


SAME = {
    "codes as text": respelt("code", str),
    "codes as floats": respelt("code", float),
    "codes as the text of floats": respelt("code", "{:.1f}".format),
    "codes padded": respelt("code", "{:03}".format),
    "numbers as text": respelt("proxy", repr),
    "a full stop": respelt("town", "{}.".format),
    "upper case": respelt("town", str.upper),
    "other spaces": respelt("town", lambda town: f" {town.replace(' ', chr(0xA0) * 2)}\t"),
    "decomposed accents": respelt("town", lambda town: unicodedata.normalize("NFD", town)),
    "bytes": respelt("town", str.encode),
    "dates parsed": respelt("day", pd.Timestamp),
    "a CSV file": lambda X: through_csv(X).assign(proxy=X["proxy"]),
}


@pytest.mark.parametrize("change", SAME.values(), ids=SAME)
def test_another_spelling_gets_the_same_answers(models, X, answer, change):
    for model in models:
        for rows in (X, X[:1]):
            assert_array_equal(answer(model, change(rows)), answer(model, rows))


def test_a_question_mark_in_a_file_spoils_only_its_own_row(models, X, answer):
    spoilt = X.astype(object)
    spoilt.loc[0, ["code", "flag"]] = "?"
    for model in models:
        read = through_csv(spoilt).assign(proxy=X["proxy"])
        assert_array_equal(answer(model, read)[1:], answer(model, X)[1:])


UNLIKE = {
    "empty": ("town", lambda X: X.assign(town=np.nan)),
    "half empty": ("proxy", lambda X: X.assign(proxy=X["proxy"].mask(X.index % 2 > 0))),
    "recoded": ("code", respelt("code", lambda code: 10 * code)),
    "one category renamed": ("town", respelt("town", lambda town: town.replace("New York", "NYC"))),
    "dates spelt otherwise": ("day", respelt("day", lambda day: f"{day[-2:]}/03/2020")),
    "another unit": ("proxy", lambda X: X.assign(proxy=1000 * X["proxy"])),
    "codes for words in one row": ("town", lambda X: X[:1].assign(town=3)),
}


@pytest.mark.parametrize(("name", "change"), UNLIKE.values(), ids=UNLIKE)
def test_a_column_that_cannot_be_reconciled_is_named(models, X, answer, name, change):
    # Here "None" is a town, so a missing one is no rarity, and it takes more rows to tell.
    X = pd.concat([X] * 3, ignore_index=True)
    for model in models:
        with pytest.warns(FairnessWarning, match=f"Column '{name}' "):
            answer(model, change(X))


def test_a_new_category_here_and_there_is_quiet(models, X, answer):
    new = X.assign(town=np.where(X.index % 25, X["town"], "Oslo"))
    for model in models:
        assert_allclose(answer(model, new[:1]), answer(model, new)[:1])


def test_rows_with_no_value_are_named_or_refused(models, X, answer):
    blank = X.reindex(range(202))
    for model in models:
        with pytest.warns(FairnessWarning, match=r"2 rows have no value.*200 201"):
            answer(model, blank)
        for unreadable in (blank[-1:], blank[-2:].assign(town="Oslo")):
            with pytest.raises(ValueError, match=r"No value in X can be read.*'proxy'"):
                answer(model, unreadable)


def fitted_encoder(X):
    return TableEncoder().fit(X, np.zeros((len(X), 1)), np.ones(len(X)))


def test_a_value_that_could_be_either_of_two_categories_is_named():
    encoder = fitted_encoder(pd.DataFrame({"code": pd.Categorical(["1", "01", "2"] * 20), "x": 0}))
    with pytest.warns(FairnessWarning, match=r"'code' has 1, which may be any of \['1', '01'\]"):
        encoder.transform(pd.DataFrame({"code": [1], "x": 0}))


def test_dates_and_numbers_do_not_pass_for_each_other():
    days, numbers = pd.date_range("2020", periods=40), np.arange(20200101, 20200141)
    for trained, given in [(days, numbers), (numbers, days)]:
        with pytest.raises(ValueError, match=r"'day' of X held .* in fit"):
            fitted_encoder(pd.DataFrame({"day": trained})).transform(pd.DataFrame({"day": given}))


def test_a_code_of_two_numbers_that_is_shifted_is_named():
    flags = np.arange(400)[:, None] % 2
    with pytest.warns(FairnessWarning, match="Column 0 has values unlike any in fit, such as 2"):
        fitted_encoder(flags).transform(flags + 1)


def assert_quiet(trained, later, step):
    """Any warning fails a test."""
    encoder = fitted_encoder(trained)
    assert encoder.rows(later).shape[0] == len(later)
    for start in range(0, len(later), step):
        for size in (1, 100):
            encoder.rows(later[start : start + size])


def test_adult_is_quiet(adult):
    assert_quiet(adult.X[:3000], adult.X_test, 100)


def test_other_states_and_later_years_are_quiet(data_folder):
    acs = pd.read_parquet(data_folder / "acs/acsincome_2018_46states.parquet")
    acs = acs.astype(dict.fromkeys(["COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"], "category"))
    states = [rows.drop(columns="STATE") for _, rows in acs.groupby("STATE", observed=True)]
    for later in states[1:]:
        assert_quiet(states[0], later, 10_000)
    stays = pd.read_csv(next(data_folder.glob("diabetes/*.csv*")), na_values="?", low_memory=False)
    stays = stays.astype(dict.fromkeys(["diag_1", "diag_2", "diag_3"], "category"))
    assert_quiet(stays[:60_000], stays[60_000:], 1000)
