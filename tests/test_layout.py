"""What the package promises about its imports, its docstrings and its saved state."""

import importlib
import inspect
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

from skfairdc import DistanceCovarianceClassifier, FairProjectionClassifier
from skfairdc.constraints import Bound, Parity

PARTS = ["", ".audit", ".constraints", ".datasets", ".metrics", ".model_selection", ".nn"]
MODULES = [importlib.import_module(f"skfairdc{part}") for part in PARTS]
PUBLIC = [getattr(module, name) for module in MODULES for name in module.__all__]
CLASSES = [each for each in PUBLIC if inspect.isclass(each) and not issubclass(each, Warning)]


def test_post_processing_scikit_learns_models_imports_no_torch():
    code = """
import pickle, sys
import numpy as np
from sklearn.linear_model import LogisticRegression
from skfairdc import FairProjectionClassifier
from skfairdc.audit import before_and_after, check_batch
from skfairdc.constraints import Parity
from skfairdc.metrics import group_report
from skfairdc.model_selection import compare, fairness_path

X = np.random.default_rng(0).normal(size=(4000, 3))
y, given = X.sum(1) > 0, {"sensitive_features": X[:, 0] > 0}
model = FairProjectionClassifier(
    LogisticRegression(),
    group_estimator=LogisticRegression(),
    constraints=Parity("selection_rate", min_ratio=0.8),
).fit(X, y, **given)
assert model.changed_share_ > 0
group_report(y, pickle.loads(pickle.dumps(model)).predict(X), **given)
before_and_after(model, X), check_batch(model, X, reference=X, **given)
fairness_path(model, X, y, min_ratios=[0.7], **given)
assert compare({"ours": model}, X, y, cv=2, verbose=False, **given)["error"].isna().all()
assert not {"torch", "skorch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_help_describes_every_parameter(kind):
    headings = re.findall(r"^(\w+(?:, \w+)*)(?: : .*)?$", inspect.cleandoc(kind.__doc__), re.M)
    described = {name for heading in headings for name in heading.split(", ")}
    parameters = inspect.signature(kind).parameters.values()
    named = {each.name for each in parameters if not str(each).startswith("*")}
    assert named - described == set()


def assert_same(loaded, own):
    assert type(loaded) is type(own)
    if isinstance(own, pd.DataFrame):
        pd.testing.assert_frame_equal(loaded, own)
    elif isinstance(own, torch.nn.Module):
        assert_same(dict(loaded.state_dict()), dict(own.state_dict()))
    elif isinstance(own, BaseEstimator):
        assert repr(loaded) == repr(own)
        assert_same(*(fitted_attributes(each) for each in (loaded, own)))
    elif isinstance(own, dict):
        assert loaded.keys() == own.keys()
        for key in own:
            assert_same(loaded[key], own[key])
    elif isinstance(own, list | tuple):
        for pair in zip(loaded, own, strict=True):
            assert_same(*pair)
    elif hasattr(own, "__dict__") and not isinstance(own, torch.Tensor):
        assert_same(*(fitted_attributes(each) for each in (loaded, own)))
    else:
        assert_array_equal(loaded, own)


def fitted_attributes(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def reloaded(model):
    saved = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=saved)
    assert all(name.startswith("skfairdc.estimators.") for name in untrusted)
    return pickle.loads(pickle.dumps(model)), skops.io.loads(saved, trusted=untrusted)


def test_every_fitted_attribute_survives_saving(estimator, few):
    model = estimator.fit(few.X.assign(sex=few.z), few.y, sensitive_features="sex")
    for loaded in reloaded(model):
        assert_same(loaded, model)


@pytest.mark.parametrize("correction", [True, "known"])
@pytest.mark.parametrize(
    "model",
    [
        DistanceCovarianceClassifier(),
        FairProjectionClassifier(LogisticRegression(), group_estimator=LogisticRegression()),
    ],
    ids=["network", "projection"],
)
def test_constraints_and_a_budget_survive_saving(model, correction, people):
    X = people.X.assign(
        sex=np.array(["f", "m"])[people.z], adult=people.X["noise"] > 0, job=np.arange(4000) % 2
    )
    constraints = [
        Parity("selection_rate", by=["sex", "adult"], min_ratio=0.6),
        Parity("selection_rate", by="sex", within="job", max_gap=0.2),
        Bound("precision", at_least=0.6),
    ]
    model.set_params(constraints=constraints, selection_rate=0.3, correction=correction)
    model.fit(X, people.y, sensitive_features=["sex", "adult", "job"])
    assert {"constraints_", "threshold_"} <= fitted_attributes(model).keys()
    for loaded in reloaded(model):
        assert_same(loaded, model)
        assert loaded.constraints == constraints
        assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
        assert_array_equal(loaded.predict(X), model.predict(X))
