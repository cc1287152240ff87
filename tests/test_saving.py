import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from torch import nn

from skfairdc import DistanceCovarianceClassifier, FairScratchTicketClassifier
from skfairdc.metrics import delta_dp, delta_ks

STORED = Path(__file__).parent / "stored"


def messy(data):
    return data.X.assign(kind=np.array(["a", "b", None])[np.arange(len(data.y)) % 3], sex=data.z)


def fit(estimator, data):
    return estimator.fit(messy(data), np.array([3, 7])[data.y], sensitive_features="sex")


def test_every_way_of_saving_gives_the_whole_model_back(estimator, few, answer, tmp_path):
    model = fit(estimator, few)
    joblib.dump(model, tmp_path / "model")
    audited = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=audited)
    assert all(name.startswith("skfairdc.estimators.") for name in untrusted)
    for loaded in (
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "model", mmap_mode="r"),
        skops.io.loads(audited, trusted=untrusted),
    ):
        assert_array_equal(answer(loaded, messy(few)), answer(model, messy(few)))
        assert (repr(loaded), vars(loaded).keys()) == (repr(model), vars(model).keys())
        assert getattr(loaded, "history_", None) == getattr(model, "history_", None)
    assert repr(pickle.loads(pickle.dumps(clone(model)))) == repr(model)


def test_the_state_is_plain_and_holds_no_rows(estimator, draw):
    small, large = (pickle.dumps(fit(clone(estimator), draw(count))) for count in (1000, 9000))
    texts = [value for _, value, _ in pickletools.genops(large) if isinstance(value, str)]
    assert not [text for text in texts if text.startswith(("torch", "skorch", "pandas"))]
    assert large.count(large[:3]) == 1  # the mark that begins a pickle
    parameters = sum(
        each.numel() for each in getattr(pickle.loads(large), "module_", nn.Identity()).parameters()
    )
    assert len(large) < (4 * parameters + 7000 if parameters else 2 * len(small))


def test_a_stored_model_predicts_as_it_did(estimator, few, answer):
    for folder in STORED.glob("format_*"):
        model, columns, expected = pickle.loads(
            (folder / f"{type(estimator).__name__}.pkl").read_bytes()
        )
        assert_allclose(answer(model, pd.DataFrame(columns)), expected, atol=1e-6)
        assert fit(model, few) is model


@pytest.mark.filterwarnings("ignore::skfairdc.FairnessWarning")  # they know little of the groups
def test_a_stored_model_can_be_steered_anew(estimator, people):
    if not hasattr(estimator, "steer"):
        pytest.skip("it holds no constraint")
    for folder in STORED.glob("format_*"):
        model, *_ = pickle.loads((folder / f"{type(estimator).__name__}.pkl").read_bytes())
        X = messy(people).assign(wild=0.0)[model.feature_names_in_]
        moved = pickle.loads(pickle.dumps(model.steer(X, sensitive_features=people.z)))
        gap = delta_dp if hasattr(model, "classes_") else delta_ks
        decisions = moved.predict(X)
        reached = gap(decisions, decisions, sensitive_features=people.z)
        assert reached == pytest.approx(moved.gap_, abs=0.02)
        assert moved.constraints_["holds"].all()


@pytest.mark.parametrize("path", sorted(STORED.glob("*/[a-z]*.pkl")), ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")  # wrapped ones
def test_a_stored_model_of_other_settings_predicts_as_it_did_and_saves_again(path, answer):
    model, columns, expected = pickle.loads(path.read_bytes())
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(answer(each, pd.DataFrame(columns)), expected, atol=1e-6)


def test_skops_keeps_boolean_keys_and_categories_of_dates(estimator, few, answer):
    weights = {"class_weight": {False: 1, True: 2}} if hasattr(estimator, "class_weight") else {}
    X = few.X.assign(day=pd.Categorical(pd.to_datetime(np.arange(300) % 3, unit="D")))
    model = estimator.set_params(**weights).fit(X, few.y == 1, sensitive_features=few.z == 1)
    saved = skops.io.dumps(model)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert repr(loaded) == repr(model)
    assert_array_equal(answer(loaded, X), answer(model, X))


def test_a_newer_format_is_refused(estimator):
    with pytest.raises(ValueError, match="newer skfairdc"):
        estimator.__setstate__(estimator.__getstate__() | {"format": 1000})


def test_a_new_process_loads_and_carries_on(few, tmp_path):
    model = fit(DistanceCovarianceClassifier(max_gap=0.2, max_epochs=3, warm_start=True), few)
    (tmp_path / "in").write_bytes(pickle.dumps((model, messy(few), np.array([3, 7])[few.y])))
    code = """
import pathlib, pickle
model, X, y = pickle.loads(pathlib.Path("in").read_bytes())
pathlib.Path("out").write_bytes(pickle.dumps(model.fit(X, y, sensitive_features="sex")))
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    theirs = pickle.loads((tmp_path / "out").read_bytes())
    assert_allclose(theirs.predict_proba(messy(few)), fit(model, few).predict_proba(messy(few)))


@pytest.mark.parametrize("kind", [DistanceCovarianceClassifier, FairScratchTicketClassifier])
@pytest.mark.parametrize("weight", [1, "auto"])
def test_a_users_module_is_saved_as_it_is(few, kind, weight):
    module = nn.Sequential(nn.Linear(3, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, 2))
    model = kind(
        module=module,
        encoding=None,
        fairness_weight=weight,
        **{"max_gap": 0.9} if weight == "auto" else {},
        max_epochs=3,
        learning_rate=0.03,
        random_state=0,
    )
    before = model.fit(few.X, few.y, sensitive_features=few.z).predict_proba(few.X)
    loaded = pickle.loads(pickle.dumps(model))
    torch.testing.assert_close(
        loaded.module_.state_dict(), model.module_.state_dict(), rtol=0, atol=0
    )
    for each in (model, loaded):
        assert_array_equal(each.predict_proba(few.X), before)
    assert getattr(loaded, "masks_", {}).keys() == getattr(model, "masks_", {}).keys()
