"""A constraint measures itself on any predictions."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import accuracy_score, precision_score, recall_score

from skfairdc.constraints import Bound, Parity

# Group a has tp, fn, fp, tn = 3, 1, 2, 4, and group b has 1, 4, 1, 4.
COUNTS = [3, 1, 2, 4, 1, 4, 1, 4]
Y, DECISIONS = np.repeat([1, 1, 0, 0] * 2, COUNTS), np.repeat([1, 0, 1, 0] * 2, COUNTS)
GROUPS = np.repeat(["a", "b"], 10)
ORACLES = {
    "selection_rate": fairlearn.selection_rate,
    "tpr": recall_score,
    "fpr": fairlearn.false_positive_rate,
    "fnr": fairlearn.false_negative_rate,
    "precision": precision_score,
    "accuracy": accuracy_score,
}


@pytest.fixture
def rng():
    return np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002


def draw_rows(rng, n_rows=900, n_classes=2):
    attributes = {"race": list("xyz"), "sex": list("fm"), "job": list("pq")}
    people = pd.DataFrame({name: rng.choice(values, n_rows) for name, values in attributes.items()})
    return *rng.integers(n_classes, size=(2, n_rows)), people


def summaries(rate, *rows, by=0, **options):
    """The gap, the ratio, the lowest rate and the highest."""
    constraints = [
        Parity(rate, by=by, max_gap=0.1),
        Parity(rate, by=by, min_ratio=0.8),
        Bound(rate, by=by, at_least=0.5),
        Bound(rate, by=by, at_most=0.5),
    ]
    return [constraint(*rows, **options) for constraint in constraints]


def summaries_of(rates):
    return pytest.approx([max(rates) - min(rates), min(rates) / max(rates), min(rates), max(rates)])


@pytest.mark.parametrize(
    ("rate", "of_groups", "of_all"),
    [
        ("selection_rate", [5 / 10, 2 / 10], 7 / 20),
        ("tpr", [3 / 4, 1 / 5], 4 / 9),
        ("fpr", [2 / 6, 1 / 5], 3 / 11),
        ("fnr", [1 / 4, 4 / 5], 5 / 9),
        ("precision", [3 / 5, 1 / 2], 4 / 7),
        ("accuracy", [7 / 10, 5 / 10], 12 / 20),
    ],
)
def test_each_rate_is_its_ratio_of_counts(rate, of_groups, of_all):
    assert summaries(rate, Y, DECISIONS, sensitive_features=GROUPS) == summaries_of(of_groups)
    assert Bound(rate, at_least=0.5)(Y, DECISIONS) == pytest.approx(of_all)


@pytest.mark.parametrize("by", ["race", ["race", "sex"]], ids=str)
@pytest.mark.parametrize("rate", ORACLES)
def test_weighted_rates_of_groups_and_intersections_agree_with_fairlearn(rng, rate, by):
    y, decisions, people = draw_rows(rng)
    weights = rng.exponential(size=len(y))
    expected = fairlearn.MetricFrame(
        metrics=ORACLES[rate],
        y_true=y,
        y_pred=decisions,
        sensitive_features=people[by],
        sample_params={"sample_weight": weights},
    ).by_group
    options = {"by": by, "sensitive_features": people, "sample_weight": weights}
    assert summaries(rate, y, decisions, **options) == summaries_of(expected)


@pytest.mark.parametrize("favourable", ["a", "b", "d"])
@pytest.mark.parametrize("rate", ORACLES)
def test_among_four_classes_a_rate_is_of_the_favourable_one_against_the_rest(rng, rate, favourable):
    *codes, people = draw_rows(rng, n_classes=4)
    y, decisions = np.array(list("abcd"))[codes]
    rows = (y, decisions) if rate == "accuracy" else (y == favourable, decisions == favourable)
    expected = [ORACLES[rate](*(each[people["race"] == race] for each in rows)) for race in "xyz"]
    options = {"sensitive_features": people, "pos_label": favourable}
    assert summaries(rate, y, decisions, **options) == summaries_of(expected)


def test_text_labels_need_a_favourable_class_except_for_accuracy():
    y, decisions = np.array(["refused", "granted"])[[Y, DECISIONS]]
    recall = partial(Bound("tpr", at_least=0.5), y, decisions)
    assert recall(pos_label="granted") == pytest.approx(4 / 9)
    assert recall(pos_label="refused") == pytest.approx(8 / 11)
    assert Bound("accuracy", at_least=0.5)(y, decisions) == pytest.approx(12 / 20)
    with pytest.raises(ValueError, match="pos_label"):
        recall()


def test_columns_go_by_name_or_position_and_by_default_all_are_intersected(rng):
    y, decisions, people = draw_rows(rng)

    def gap(by, attribute):
        return Parity("tpr", by=by, max_gap=0.1)(y, decisions, sensitive_features=attribute)

    assert gap("sex", people) == gap(1, people.to_numpy()) == gap(None, people["sex"])
    assert gap(None, people) == gap([2, "race", "sex"], people) == gap(None, people.sum(axis=1))
    assert gap(None, people) > gap("sex", people)


def test_groups_are_compared_within_strata_and_the_strata_are_not():
    # In each job both sexes are selected alike, but most women apply for the harder one.
    cells = [("f", "hard", 40, 10), ("m", "hard", 8, 2), ("f", "easy", 8, 6), ("m", "easy", 40, 30)]
    rows = [(sex, job, row < chosen) for sex, job, size, chosen in cells for row in range(size)]
    people = pd.DataFrame(rows, columns=["sex", "job", "chosen"])
    chosen = people.pop("chosen").to_numpy()

    def value(decisions, **arguments):
        return Parity("selection_rate", **arguments)(chosen, decisions, sensitive_features=people)

    assert value(chosen, by="sex", max_gap=0.1) == pytest.approx(1 / 3)
    assert value(chosen, within="job", max_gap=0.1) == 0
    all_men_if_easy = chosen | (people["sex"] + people["job"] == "measy").to_numpy()
    assert value(all_men_if_easy, by="sex", within="job", max_gap=0.1) == 0.25
    assert value(all_men_if_easy, by="sex", within="job", min_ratio=0.8) == 0.75


def test_a_stratum_with_one_group_compares_nothing():
    people = pd.DataFrame({"sex": [*GROUPS, "a", "a"], "job": ["p"] * 20 + ["q"] * 2})
    parity = Parity("selection_rate", within="job", min_ratio=0.8)
    measured = parity.measure([*Y, 1, 1], [*DECISIONS, 0, 0], sensitive_features=people)
    assert measured.low < measured.value == pytest.approx(0.4)


def test_each_constraint_counts_the_rows_on_which_its_own_columns_are_known(rng):
    y, decisions, people = draw_rows(rng)
    people = people.mask(rng.random(people.shape) < 0.3)
    for by, within in [("race", None), (["race", "sex"], None), ("sex", "job")]:
        parity = Parity("fpr", by=by, within=within, max_gap=0.1)
        own = people[[*np.atleast_1d(by), *[within] * bool(within)]].dropna()
        value = parity(y, decisions, sensitive_features=people, missing_attribute="ignore")
        assert value == parity(y[own.index], decisions[own.index], sensitive_features=own)
    with pytest.raises(ValueError, match="missing"):
        parity(y, decisions, sensitive_features=people)


def test_a_continuous_attribute_is_cut_into_quintiles():
    age = np.arange(100) + 0.5
    floor = Bound("selection_rate", by=0, at_least=0.8)
    assert floor(age > 0, age > 5, sensitive_features=age) == 15 / 20


def test_holds_says_whether_the_value_meets_the_bound_to_the_last_digit():
    def holds(kind, **arguments):
        constraint = kind("selection_rate", by=0, **arguments)
        return constraint.measure(Y, DECISIONS, sensitive_features=GROUPS).holds

    for kind, name, value, tighter in [
        (Parity, "max_gap", 0.3, 0.29),
        (Parity, "min_ratio", 0.4, 0.41),
        (Bound, "at_least", 0.2, 0.21),
        (Bound, "at_most", 0.5, 0.49),
    ]:
        assert holds(kind, **{name: value}) is True
        assert holds(kind, **{name: tighter}) is False


@pytest.mark.parametrize(("low", "high", "value"), [(0.15, 0.9, 0.2), (0.0, 0.45, 0.5)])
def test_a_bound_with_two_sides_shows_the_one_nearer_to_breaking(low, high, value):
    bound = Bound("selection_rate", by=0, at_least=low, at_most=high)
    measured = bound.measure(Y, DECISIONS, sensitive_features=GROUPS)
    assert (measured.value, measured.holds) == (value, low <= value <= high)


def test_selecting_nobody_is_parity():
    assert Parity("selection_rate", min_ratio=0.8)(Y, 0 * Y, sensitive_features=GROUPS) == 1


def test_a_group_with_no_row_to_count_is_left_out_with_a_warning():
    rows, groups = ([*Y, 0], [*DECISIONS, 0]), [*GROUPS, "c"]
    with pytest.warns(UndefinedMetricWarning, match="leaves out 'c'") as caught:
        value = Parity("tpr", max_gap=0.1)(*rows, sensitive_features=groups)
    assert value == pytest.approx(3 / 4 - 1 / 5)
    assert caught[0].filename == __file__


def test_with_no_pair_of_groups_left_nothing_is_said_to_hold():
    only_a = DECISIONS * (GROUPS == "a")
    with pytest.warns(UndefinedMetricWarning, match="leaves out 'b'"):
        measured = Parity("precision", max_gap=1).measure(Y, only_a, sensitive_features=GROUPS)
    assert np.isnan(measured[:3]).all()
    assert not measured.holds


@pytest.mark.parametrize(
    ("constraint", "shares", "truth"),
    [
        (Parity("selection_rate", max_gap=0.1), [0.3, 0.3, 0.3, 0.3], 0),
        (Parity("selection_rate", max_gap=0.1), [0.2, 0.3, 0.4], 0.2),
        (Parity("tpr", min_ratio=0.8), [0.3, 0.6], 0.5),
        (Bound("fpr", by=0, at_least=0.1), [0.4, 0.4, 0.6], 0.4),
    ],
    ids=str,
)
def test_the_interval_covers_the_populations_value(rng, constraint, shares, truth):
    groups, intervals = np.repeat(np.arange(len(shares)), 400), []
    for _ in range(100):
        y, decisions = rng.random((2, len(groups))) < [[0.5] * len(groups), np.take(shares, groups)]
        intervals.append(constraint.measure(y, decisions, sensitive_features=groups)[1:3])
    low, high = np.transpose(intervals)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.86  # 95%, less four standard errors
    assert np.mean(high - low) < 0.35


def test_more_rows_narrow_the_interval_and_larger_weights_do_not():
    def width(copies, weight):
        y, decisions, groups = (np.tile(each, copies) for each in (Y, DECISIONS, GROUPS))
        measured = Parity("selection_rate", max_gap=0.1).measure(
            y, decisions, sensitive_features=groups, sample_weight=np.full(len(y), weight)
        )
        return measured.high - measured.low

    assert width(160, 1) == pytest.approx(width(10, 1) / 4, rel=0.1)
    assert width(10, 16) == pytest.approx(width(10, 1))


@pytest.mark.parametrize(
    ("columns", "changes", "message"),
    [
        ({}, {"sensitive_features": None}, "needs sensitive_features"),
        ({"by": "age"}, {}, "'age'.*'sex'"),
        ({"by": 2}, {}, "2.*'sex'"),
        ({"by": "sex", "within": "sex"}, {}, "another column"),
        ({}, {"y_pred": DECISIONS[1:]}, "y_pred"),
        ({}, {"y_pred": 2 * DECISIONS - 1}, "Code both alike"),
        ({}, {"pos_label": 7}, "pos_label"),
        ({}, {"missing_attribute": "drop"}, "missing_attribute"),
    ],
)
def test_bad_input_is_named(columns, changes, message):
    given = {"y_true": Y, "y_pred": DECISIONS, "sensitive_features": pd.DataFrame({"sex": GROUPS})}
    with pytest.raises(ValueError, match=message):
        Parity("tpr", max_gap=0.1, **columns).measure(**given | changes)
