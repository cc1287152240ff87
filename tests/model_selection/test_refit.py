import pickle

import numpy as np
import pytest

from skfairdc.constraints import Bound, Parity
from skfairdc.model_selection import best_within


def choose(max_gap, gaps, scores):
    rule = pickle.loads(pickle.dumps(best_within(max_gap, gap="dp", score="acc")))
    return rule({"mean_test_dp": -np.array(gaps), "mean_test_acc": np.array(scores)})


def test_the_best_score_within_the_gap_wins():
    assert choose(0.05, [0.2, 0.01, 0.05, 0.03], [0.9, 0.8, 0.85, 0.82]) == 2


def test_the_closest_wins_with_a_warning_if_none_is_within():
    with pytest.warns(UserWarning, match="closest, which misses by 0.0300"):
        assert choose(0.05, [0.2, 0.08], [0.9, 0.8]) == 1


def test_nan_never_wins():
    assert choose(0.05, [np.nan, 0.01, 0.02], [0.9, np.nan, 0.7]) == 2
    with pytest.raises(ValueError, match="Every candidate has NaN"):
        choose(0.05, [np.nan, np.nan], [0.9, 0.8])


def test_a_constant_model_does_not_win_on_its_gap_alone():
    with pytest.warns(UserWarning, match="but a constant one"):
        assert choose(0.01, [0.05, 0.02, 0], [0.97, 0.96, 0.95]) == 1


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="max_gap must be a fraction"):
        best_within(5, gap="dp", score="acc")
    with pytest.raises(ValueError, match=r"gap='eo'.*\['dp', 'acc'\]"):
        best_within(0.1, gap="eo", score="acc")({"mean_test_dp": [0], "mean_test_acc": [1]})


RESULTS = {
    "mean_test_acc": [0.9, 0.88, 0.86, 0.84],
    "mean_test_ratio": [0.5, 0.7 + 0.1, 0.85, 0.95],  # the sum is a hair under 0.8
    "mean_test_dp": [-0.2, -0.1, -0.04, -0.01],
    "mean_test_recall": [0.9, 0.6, 0.65, 0.75],
    "mean_test_fpr": [-0.3, -0.25, -0.1, -0.15],
    "mean_test_room": [-0.1, -0.01, 0.02, 0.05],
}
RATIO = Parity("selection_rate", min_ratio=0.8)


@pytest.mark.parametrize(
    ("arguments", "best"),
    [
        ({"min_ratio": 0.8, "gap": "ratio"}, 1),
        ({"min_ratio": 0.9, "gap": "ratio"}, 3),
        ({"max_gap": RATIO, "gap": "ratio"}, 1),
        ({"max_gap": Parity("tpr", max_gap=0.05), "gap": "dp"}, 2),
        ({"max_gap": Bound("fpr", at_most=0.2), "gap": "fpr"}, 2),
        ({"max_gap": Bound("tpr", at_least=0.3, at_most=0.6), "gap": "room"}, 2),
        ({"max_gap": {"ratio": RATIO, "dp": 0.05}}, 2),
        ({"max_gap": {"ratio": RATIO, "recall": Bound("tpr", at_least=0.7)}}, 3),
    ],
)
def test_the_best_score_that_meets_ratios_and_constraints_wins(arguments, best):
    assert pickle.loads(pickle.dumps(best_within(**arguments, score="acc")))(RESULTS) == best


def test_of_several_constraints_that_none_meets_the_worst_miss_is_least():
    rule = best_within({"ratio": RATIO, "recall": Bound("tpr", at_least=0.85)}, score="acc")
    with pytest.warns(UserWarning, match="min_ratio=0.8 and 'recall'.*misses by 0.1000"):
        assert rule(RESULTS) == 3


def test_a_constant_model_does_not_win_on_its_ratio_alone():
    results = {"mean_test_ratio": [0.4, 0.7, 1], "mean_test_acc": [0.97, 0.96, 0.95]}
    with pytest.warns(UserWarning, match="but a constant one"):
        assert best_within(min_ratio=0.8, gap="ratio", score="acc")(results) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        {"gap": "dp"},
        {"max_gap": 0.1},
        {"max_gap": 0.1, "min_ratio": 0.8, "gap": "dp"},
        {"max_gap": {"dp": 0.1}, "gap": "dp"},
        {"max_gap": {}},
    ],
)
def test_a_bound_and_its_key_are_given_once(arguments):
    with pytest.raises(ValueError, match="Give max_gap or min_ratio"):
        best_within(**arguments, score="acc")
