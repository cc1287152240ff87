import pickle

import numpy as np
import pytest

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
