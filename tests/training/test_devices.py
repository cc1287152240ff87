"""What runs on a GPU. All of it but mixed precision can be checked without one."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import Callback
from torch import nn

from skfairdc import (
    DistanceCovarianceRegressor,
    FairNetClassifier,
    FairRepresentation,
    FairScratchTicketClassifier,
)
from skfairdc.nn import shrink
from skfairdc.nn.functional import _sorted, distance_correlation, distance_covariance
from skfairdc.nn.penalties import PENALTIES
from skfairdc.running import _devices
from skfairdc.training import _rows

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
GPUS = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@pytest.fixture(params=GPUS)
def gpu(request):
    if not GPUS[request.param]:
        pytest.skip(f"needs a {request.param} GPU")
    return request.param


def convolutional():
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(0.1), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(800, 2))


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
    monkeypatch.setattr(_rows, "_room", lambda device: 2**30 * resident)
    monkeypatch.setattr(
        "skfairdc.training._callbacks.Adam", lambda each, **_: torch.optim.SGD(each)
    )
    data = faces(100) if "module" in parameters else few
    with pytest.raises(EpochDone):
        fit(
            data,
            device="meta",
            hidden_layer_sizes=32,  # with max_epochs, so that no losses are read to choose one
            optimizer=torch.optim.SGD,
            callbacks=[StopBeforeTheEpochEnds()],
            **parameters,
        )


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"constraints": "equalized_odds"},
        {"kind": DistanceCovarianceRegressor},
        {"kind": FairScratchTicketClassifier},
    ],
    ids=str,
)
def test_a_diverging_fit_says_so_with_the_statistics_of_a_gpu(few, monkeypatch, parameters):
    monkeypatch.setattr(_sorted, "_suits_numpy", lambda tensor: False)
    with pytest.raises(ValueError, match="Training diverged"):
        fit(few, learning_rate=np.finfo("f4").max.item(), optimizer="sgd", **parameters)


@pytest.mark.parametrize("statistic", [distance_covariance, distance_correlation])
@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("attribute", [torch.arange(8) % 3, torch.arange(8.0)], ids=["z", "age"])
@pytest.mark.parametrize("n_lost", [1, 8])
def test_a_gpus_statistics_pass_a_nan_on(monkeypatch, statistic, width, attribute, n_lost):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    scores = torch.rand(8, width)
    scores[:n_lost] = torch.nan
    assert statistic(scores.requires_grad_(), attribute).isnan()


def test_resident_rows_train_the_same_model(few, faces, monkeypatch):
    for data, module in [(few, None), (faces(100), convolutional)]:
        with monkeypatch.context() as patch:
            streamed = fit(data, module=module).predict_proba(data.X)
            patch.setattr(_rows, "_room", lambda device: 2**30)
            assert_array_equal(fit(data, module=module).predict_proba(data.X), streamed)


class PartlyCompiled(nn.Module):
    """As the manual advises. ``compiled`` is None for the same network run eagerly."""

    def __init__(self, compiled=None):
        super().__init__()
        layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten()
        self.body, self.head, self.compiled = nn.Sequential(*layers), nn.Linear(800, 2), compiled

    def forward(self, images):
        is_compiled = self.training and self.compiled
        return self.head(self.compiled(self.body, images) if is_compiled else self.body(images))


def call(part, inputs):
    return part(inputs)


@pytest.mark.parametrize("fairness", [{}, {"fairness_weight": "auto", "max_gap": 0.3}], ids=str)
def test_a_compiled_body_is_traced_once_and_trains_the_same_model(faces, fairness):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    data, options = faces(256), fairness | {"batch_size": 64}
    compiled = fit(
        data, module=partial(PartlyCompiled, torch.compile(call, backend=backend)), **options
    )
    eager = fit(data, module=PartlyCompiled, **options)
    assert_array_equal(compiled.predict_proba(data.X), eager.predict_proba(data.X))
    assert len(graphs) == 1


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


@pytest.fixture
def meta_for_a_gpu(monkeypatch):
    monkeypatch.setattr(_devices, "_available_gpu", lambda: "meta")


def test_auto_leaves_a_small_dense_network_on_the_cpu(meta_for_a_gpu):
    modules = nn.Linear(100, 100), nn.Linear(1000, 1000), convolutional()
    chosen = [_devices.training_device("auto", lambda each=each: each).type for each in modules]
    assert chosen == ["cpu", "meta", "meta"]


def test_a_fitted_module_is_copied_to_the_gpu_once(meta_for_a_gpu):
    module = convolutional()
    placed = _devices.kept_placed(module, "auto")
    assert [_devices.device_of(each).type for each in (module, placed)] == ["cpu", "meta"]
    assert _devices.kept_placed(module, "auto") is placed
    assert _devices.placed(placed, "auto") is placed
    for absent in ("cpu", "cuda", "meta:99"):
        assert _devices.kept_placed(module, absent) is module


def test_a_shrunk_ticket_moves_whole():
    module = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Flatten(), nn.Linear(800, 400))
    module[0].weight.data[2:] = module[2].weight.data[:, 10:] = 0
    moved = shrink(module).to("meta")
    assert not any(isinstance(layer, nn.Conv2d | nn.Linear) for layer in moved)
    parts = [*moved.buffers(), *(part for each in moved.modules() for part in vars(each).values())]
    assert all(part.is_meta for part in parts if isinstance(part, torch.Tensor))
    assert moved(torch.empty(100, 3, 12, 12, device="meta")).shape == (100, 400)


def check_tensors_equal_arrays(data, device, dtype):
    def fitted(X, y, z, weights):
        model = FairNetClassifier(fairness_weight=1, max_epochs=2, random_state=0)
        validation = {"X_val": X, "y_val": y, "sensitive_features_val": z}
        return model.fit(X, y, weights, sensitive_features=z, **validation).predict_proba(X)

    X = torch.tensor(data.X.to_numpy(), dtype=dtype)
    tensors = X, torch.tensor(data.y), torch.tensor(data.z), 1 + torch.arange(len(X)) % 2.0
    moved = [
        each.to(device, copy=True).requires_grad_(each.is_floating_point()) for each in tensors
    ]
    arrays = X.float().numpy(), *(each.numpy() for each in tensors[1:])
    assert_array_equal(fitted(*moved), fitted(*arrays))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.filterwarnings("ignore:Many validation rows are nearly equal")
def test_tensors_that_require_gradients_are_read_as_arrays(few, dtype):
    check_tensors_equal_arrays(few, "cpu", dtype)


@pytest.mark.filterwarnings("ignore:Many validation rows are nearly equal")
def test_tensors_on_a_gpu_are_read_as_arrays(few, gpu):
    check_tensors_equal_arrays(few, gpu, torch.float32)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"correction": False},
        {"correction": "known"},
        {"penalize": "features"},
        {"kind": FairScratchTicketClassifier},
        {"fairness_weight": 1, "dual_step": 1, "max_epochs": 5},
    ],
    ids=str,
)
def test_both_stages_run_on_a_gpu(people, unseen, gpu, parameters):
    options = {"fairness_weight": "auto", "max_epochs": "auto", "max_gap": 0.05} | parameters
    models = [fit(people, device=device, **options) for device in (gpu, "cpu")]
    given = {"sensitive_features": unseen.z}
    assert np.mean(np.equal(*(each.predict(unseen.X, **given) for each in models))) > 0.93


@pytest.mark.parametrize("penalty", PENALTIES)
def test_each_penalty_runs_on_a_gpu_with_weights(few, gpu, penalty):
    model = FairNetClassifier(penalty=penalty, fairness_weight=0.1, max_epochs=2, device=gpu)
    model.fit(few.X, few.y, 1 + np.arange(300) % 2, sensitive_features=few.z)
    assert np.isfinite(model.history_[-1, "penalty"])


@pytest.mark.parametrize("method", ["fairdisco", "dist_fair"])
def test_a_representation_trains_on_a_gpu(few, gpu, method):
    model = FairRepresentation(method=method, max_epochs=2, device=gpu)
    assert np.isfinite(model.fit_transform(few.X, sensitive_features=few.z)).all()


@pytest.mark.parametrize("kind", [FairNetClassifier, FairScratchTicketClassifier])
def test_one_seed_gives_one_model_which_predicts_on_either_device(faces, gpu, kind):
    data, given = faces(600), convolutional().to(gpu)
    options = {"module": given, "augment": "flip", "fairness_weight": "auto", "max_gap": 0.2}
    first, second = (fit(data, kind, device=gpu, **options) for _ in range(2))
    answers = first.predict_proba(data.X)
    assert_allclose(second.predict_proba(data.X), answers, atol=1e-6)
    assert not any(each.is_cpu for each in given.parameters())

    loaded = pickle.loads(pickle.dumps(first)).set_params(device="cpu")
    assert all(each.is_cpu for each in (*loaded.module.parameters(), *loaded.module_.parameters()))
    assert_allclose(loaded.predict_proba(data.X), answers, atol=0.01)


@needs_gpu
def test_rows_that_do_not_fit_on_the_gpu_train_the_same_model(few, faces, monkeypatch):
    for data, module in [(few, None), (faces(100), convolutional)]:
        with monkeypatch.context() as patch:
            resident = fit(data, module=module, device="cuda").predict_proba(data.X)
            patch.setattr(_rows, "_room", lambda device: 0)
            streamed = fit(data, module=module, device="cuda").predict_proba(data.X)
            assert_allclose(streamed, resident, atol=1e-5)


class RecordMaps(Callback):
    def on_train_begin(self, net, **_):
        def record(layer, inputs, maps):
            is_last = maps.is_contiguous(memory_format=torch.channels_last)
            net.history.record("maps", (maps.dtype, is_last))

        self.hook_ = net.module_[0].register_forward_hook(record)

    def on_train_end(self, net, **_):
        self.hook_.remove()


@needs_gpu
def test_images_train_in_bfloat16_with_the_channels_last(faces):
    model = fit(faces(300), module=convolutional, device="cuda", callbacks=[RecordMaps()])
    assert model.history_[-1, "maps"] == (torch.bfloat16, True)


class ForbidWaiting(Callback):
    def on_batch_begin(self, net, **_):
        if net.steps_:  # the first step may check its batch, and makes the optimiser's state
            torch.cuda.set_sync_debug_mode("error")

    def on_batch_end(self, net, **_):
        torch.cuda.set_sync_debug_mode("default")


@needs_gpu
@pytest.mark.parametrize("kind", [FairNetClassifier, FairScratchTicketClassifier])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.filterwarnings("ignore:Synchronization debug mode is a prototype")
def test_no_step_waits_for_the_gpu(faces, kind, penalty):
    options = {"module": convolutional, "penalty": penalty, "fairness_weight": 0.01}
    try:
        fit(faces(300), kind, device="cuda", callbacks=[ForbidWaiting()], **options)
    finally:
        torch.cuda.set_sync_debug_mode("default")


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
