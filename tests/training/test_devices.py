"""What runs on a GPU. All of it but capture and mixed precision can be checked without one."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from skorch.callbacks import Callback
from torch import nn

from skfairdc import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
    FairNetClassifier,
    FairScratchTicketClassifier,
)
from skfairdc.model_selection import fairness_path
from skfairdc.nn.functional import _sorted
from skfairdc.nn.penalties import PENALTIES
from skfairdc.training import _feed, _side_by_side

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def fit(data, kind=FairNetClassifier, **parameters):
    model = kind(**{"fairness_weight": 1, "max_epochs": 3, "random_state": 0} | parameters)
    return model.fit(data.X, data.y, sensitive_features=data.z)


class EpochDone(Exception):
    pass


class StopBeforeTheEpochEnds(Callback):
    def on_batch_end(self, net, **_):
        if len(net.history[-1]["batches"]) == 5:
            raise EpochDone


@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        *({"penalty": name, "constraints": "equalized_odds"} for name in PENALTIES),
        {"fairness_weight": "auto"},
        {"penalize": "features"},
        {"kind": FairScratchTicketClassifier, "fairness_weight": "auto"},
        {"kind": FairScratchTicketClassifier, "module": "resnet18", "augment": ["flip", "crop"]},
    ],
    ids=str,
)
def test_no_step_reads_from_the_device(few, faces, monkeypatch, parameters, resident):
    """The meta device holds no numbers, so any read fails, as does any tensor left on the CPU."""
    monkeypatch.setattr(_feed, "_room", lambda device: 2**30 * resident)
    monkeypatch.setattr(
        "skfairdc.training._callbacks.Adam", lambda each, **_: torch.optim.SGD(each)
    )
    data = faces(100) if "module" in parameters else few
    with pytest.raises(EpochDone):
        fit(
            data,
            device="meta",
            optimizer=torch.optim.SGD,
            callbacks=[StopBeforeTheEpochEnds()],
            **parameters,
        )


def test_resident_rows_train_the_same_model(few, faces, monkeypatch):
    def convolutional():
        return nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.LazyLinear(2))

    for data, module in [(few, None), (faces(100), convolutional)]:
        with monkeypatch.context() as patch:
            streamed = fit(data, module=module).predict_proba(data.X)
            patch.setattr(_feed, "_room", lambda device: 2**30)
            assert_array_equal(fit(data, module=module).predict_proba(data.X), streamed)


@pytest.mark.parametrize("validated", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        DistanceCovarianceClassifier(constraints="equalized_odds", class_weight={1: 2}),
        DistanceCovarianceRegressor(hidden_layer_sizes=(8, 8)),
    ],
    ids=["classifier", "regressor"],
)
def test_a_stacked_path_equals_separate_fits(people, draw, monkeypatch, model, validated):
    def target(data):
        return data.y if hasattr(model, "constraints") else data.merit

    given, other = {"sensitive_features": people.z, "fairness_weights": [0, 8]}, draw(2000, 3)
    given["sample_weight"] = 1 + np.arange(4000) % 2
    if validated:
        given |= {"X_val": other.X, "y_val": target(other), "sensitive_features_val": other.z}
    model = clone(model).set_params(max_epochs=4, random_state=0)
    separate = fairness_path(model, people.X, target(people), **given)
    monkeypatch.setattr(_side_by_side, "_is_worth_stacking", lambda device: True)
    monkeypatch.setattr(_sorted, "_suits_numpy", lambda tensor: False)
    monkeypatch.setattr("skfairdc.training._trainer.train", None)
    stacked = fairness_path(model, people.X, target(people), **given)

    tables = (each.table.drop(columns="holds") for each in (stacked, separate))
    assert_allclose(*tables, atol=0.003 if validated else 0.04)
    for ours, theirs in zip(stacked.estimators, separate.estimators, strict=True):
        torch.testing.assert_close(
            ours.module_.state_dict(), theirs.module_.state_dict(), atol=0.01, rtol=0
        )
        for key in ["train_loss", "fairness_weight", *["valid_loss"] * validated]:
            assert_allclose(ours.history_[:, key], theirs.history_[:, key], atol=1e-3)


class CountThreads(Callback):
    def on_epoch_end(self, net, **_):
        net.history.record("threads", torch.get_num_threads())


def test_a_small_network_trains_on_one_thread_and_the_setting_comes_back(few):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        during = fit(few, callbacks=[CountThreads()]).history_[-1, "threads"]
        assert (during, torch.get_num_threads()) == (1, 3)
    finally:
        torch.set_num_threads(before)


def test_a_device_that_is_not_there(few):
    with pytest.raises(ValueError, match=r'cuda:99.*cannot be used.*"auto"'):
        fit(few, device="cuda:99")
    assert fit(few, device="auto").score(few.X, few.y) > 0.75


class Waits(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs) if inputs.isfinite().all() else None


class CountGraphs(Callback):
    def on_epoch_end(self, net, **_):
        net.history.record("graphs", len(net.captured_.graphs) if net.captured_ else 0)


@needs_gpu
@pytest.mark.parametrize("kind", [FairNetClassifier, FairScratchTicketClassifier])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("weight", [0.1, "auto"])
def test_captured_and_eager_training_agree(people, monkeypatch, kind, penalty, weight):
    options = {"penalty": penalty, "fairness_weight": weight, "max_gap": 0.1, "device": "cuda"}
    captured = fit(people, kind, callbacks=[CountGraphs()], **options)
    monkeypatch.setattr(nn.Module, "capturable", False, raising=False)
    eager = fit(people, kind, callbacks=[CountGraphs()], **options)
    assert captured.history_[-1, "graphs"] > eager.history_[-1, "graphs"] == 0
    assert_allclose(captured.history_[:, "train_loss"], eager.history_[:, "train_loss"], atol=5e-3)
    assert np.mean(captured.predict(people.X) == eager.predict(people.X)) > 0.98


@needs_gpu
def test_a_module_that_waits_for_the_gpu_trains_eagerly(people):
    model = fit(
        people,
        module=Waits(3, 2),
        encoding=None,
        learning_rate=0.1,
        device="cuda",
        callbacks=[CountGraphs()],
    )
    assert model.history_[-1, "graphs"] == 0
    assert model.score(people.X, people.y) > 0.8


@needs_gpu
def test_a_model_trained_on_a_gpu_loads_without_one(faces, tmp_path, monkeypatch):
    data = faces(1000)
    model = fit(data, module="resnet18", device="cuda")
    (tmp_path / "model").write_bytes(pickle.dumps((model, data.X)))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = """
import pickle, numpy
model, X = pickle.load(open("model", "rb"))
numpy.save("p", model.predict_proba(X))
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_allclose(np.load(tmp_path / "p.npy"), model.predict_proba(data.X), atol=0.01)
