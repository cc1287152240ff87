"""A constraint is a small immutable value."""

import copy
import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid

from skfairdc import FairProjectionClassifier
from skfairdc.constraints import Bound, Parity

WRITTEN = [
    "Parity('selection_rate', max_gap=0.02)",
    "Parity('selection_rate', min_ratio=0.02)",
    "Parity('tpr', by=0, max_gap=0.0)",
    "Parity('fpr', by=['race', 'sex'], within='job', min_ratio=0.8)",
    "Bound('tpr', by='race', at_least=0.7)",
    "Bound('tpr', by='race', at_most=0.7)",
    "Bound('selection_rate', at_least=0.1, at_most=0.3)",
]
CONSTRAINTS = [eval(text) for text in WRITTEN]


def test_it_prints_as_it_was_written():
    assert list(map(repr, CONSTRAINTS)) == WRITTEN


@pytest.mark.parametrize("constraint", CONSTRAINTS, ids=WRITTEN)
def test_a_copy_is_equal_and_hashes_alike(constraint):
    model = FairProjectionClassifier(LogisticRegression(), constraints=constraint)
    for same in (
        copy.deepcopy(constraint),
        pickle.loads(pickle.dumps(constraint)),
        clone(model).constraints,
        pickle.loads(pickle.dumps(model)).constraints,
    ):
        assert (same, hash(same)) == (constraint, hash(constraint))
        assert CONSTRAINTS.count(same) == 1


def test_it_cannot_be_changed():
    columns = ["race"]
    parity = Parity("tpr", by=columns, max_gap=0.1)
    columns.append("sex")
    assert parity == Parity("tpr", by=["race"], max_gap=0.1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        parity.max_gap = 0.2


@pytest.mark.parametrize("container", [tuple, np.array, pd.Index])
def test_numpy_and_pandas_arguments_become_plain(container):
    parity = Parity("tpr", by=container(["a", "b"]), within=np.int64(2), max_gap=np.float64(0.1))
    assert repr(parity) == "Parity('tpr', by=['a', 'b'], within=2, max_gap=0.1)"
    assert parity in {Parity("tpr", by=["a", "b"], within=2, max_gap=0.1)}


def test_constraints_and_lists_of_them_fill_a_grid():
    values = [*CONSTRAINTS, CONSTRAINTS[:2], "equalized_odds"]
    model = FairProjectionClassifier(LogisticRegression())
    grid = ParameterGrid({"constraints": values})
    assert [clone(model.set_params(**each)).constraints for each in grid] == values


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (Parity, {}, "exactly one of max_gap and min_ratio"),
        (Parity, {"max_gap": 0.1, "min_ratio": 0.8}, "exactly one"),
        (Parity, {"max_gap": 5}, "max_gap must be a fraction"),
        (Parity, {"max_gap": -0.1}, "max_gap must be a fraction"),
        (Parity, {"max_gap": np.nan}, "max_gap must be a fraction"),
        (Parity, {"min_ratio": "0.8"}, "min_ratio must be a fraction"),
        (Parity, {"min_ratio": True}, "min_ratio must be a fraction"),
        (Parity, {"rate": "recall", "max_gap": 0.1}, "rate must be one of.*'tpr'"),
        (Parity, {"by": [], "max_gap": 0.1}, "by must be the name or position"),
        (Parity, {"by": pd.Series(["f", "m", "f"]), "max_gap": 0.1}, "not its values"),
        (Parity, {"within": {"job"}, "max_gap": 0.1}, "within must be the name or position"),
        (Bound, {}, "at_least or at_most"),
        (Bound, {"at_least": 0.6, "at_most": 0.4}, "cannot be the greater"),
        (Bound, {"at_most": 20}, "at_most must be a fraction"),
    ],
)
def test_a_bad_argument_is_named(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind(**{"rate": "tpr"} | arguments)
