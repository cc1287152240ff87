import subprocess
import sys
from functools import partial

import pytest
from numpy.testing import assert_array_equal
from torch import optim

from skfairdc import DistanceCovarianceClassifier


@pytest.mark.parametrize(
    ("name", "torchs"),
    [("adamw", optim.AdamW), ("adam", optim.Adam), ("sgd", partial(optim.SGD, momentum=0.9))],
)
def test_named_optimisers_step_as_torchs_do(monkeypatch, few, name, torchs):
    monkeypatch.setattr("skfairdc.training._engines.LeanEngine.suits", lambda *_: False)
    model = DistanceCovarianceClassifier(
        fairness_weight=1, max_epochs=2, learning_rate=0.01, weight_decay=0.1, random_state=0
    )
    answers = [
        model.set_params(optimizer=each)
        .fit(few.X, few.y, sensitive_features=few.z)
        .predict_proba(few.X)
        for each in (name, partial(torchs, fused=True))
    ]
    assert_array_equal(*answers)


def test_a_fit_does_not_wait_for_torchs_compiler():
    code = """
import sys, skfairdc
skfairdc.DistanceCovarianceClassifier(fairness_weight=0, max_epochs=1).fit([[0], [1]], [0, 1])
sys.exit("torch._dynamo" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
