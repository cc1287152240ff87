import pickle
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.model_selection import cross_validate
from torch import nn

from skfairdc import DistanceCovarianceClassifier, FairScratchTicketClassifier, ImageFiles
from skfairdc.inputs import _files
from skfairdc.metrics import delta_dp, make_fairness_scorer


def small_network():
    return nn.Sequential(
        nn.LazyConv2d(32, 3, stride=3),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 2),
    )


def fit(data, X=None, kind=DistanceCovarianceClassifier, **parameters):
    defaults = {"module": small_network, "fairness_weight": 1, "max_epochs": 2, "random_state": 0}
    model = kind(**defaults | parameters)
    return model.fit(data.X if X is None else X, data.y, sensitive_features=data.z)


def save(images, folder):
    paths = [folder / f"{number}.png" for number in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    return paths


@pytest.mark.parametrize("kind", [DistanceCovarianceClassifier, FairScratchTicketClassifier])
def test_max_gap_holds_on_images(faces, kind):
    train, validation, test = faces(2000), faces(3000, 1), faces(10_000, 2)
    options = {"remaining_ratio": 0.5} if kind is FairScratchTicketClassifier else {}
    model = kind(
        module=small_network,
        max_gap=0.06,
        learning_rate=0.02,
        max_epochs=6,
        augment=["flip", "crop"],
        random_state=0,
        **options,
    )
    given = {"X_val": validation.X, "y_val": validation.y, "sensitive_features_val": validation.z}
    model.fit(train.X, train.y, sensitive_features=train.z, **given)
    assert delta_dp(test.y, model.predict(test.X), sensitive_features=test.z) < 0.09
    assert model.score(test.X, test.y) > 0.76


def test_every_form_of_the_same_images_gives_the_same_model(faces, tmp_path):
    data = faces(100)
    expected, paths = fit(data).predict_proba(data.X), save(data.X, tmp_path)
    np.save(tmp_path / "all.npy", data.X)
    channels_first = np.ascontiguousarray(data.X.transpose(0, 3, 1, 2))
    for X in [
        channels_first,
        torch.from_numpy(channels_first),
        list(data.X),
        np.load(tmp_path / "all.npy", mmap_mode="r"),
        ImageFiles(paths),
        paths,
        pd.Series(map(str, paths), index=range(100, 0, -1)),
    ]:
        assert_array_equal(fit(data, X).predict_proba(X), expected)
    assert_allclose(fit(data, data.X / 255).predict_proba(data.X / 255), expected, atol=1e-3)


@pytest.mark.filterwarnings("ignore:The model is constant")  # it is hardly trained
def test_a_module_gets_standardised_channels_or_the_pixels_themselves(faces):
    data = faces(100)
    inputs = fit(data).encoder_.transform(data.X)
    assert_allclose([inputs.mean((0, 2, 3)), inputs.std((0, 2, 3))], [[0] * 3, [1] * 3], atol=1e-4)
    plain = fit(data, encoding=None).encoder_.transform(data.X)
    assert_array_equal(plain, data.X.transpose(0, 3, 1, 2).astype(np.float32), strict=True)
    assert fit(data, data.X[..., 0]).encoder_.transform(data.X[..., 0]).shape == (100, 1, 12, 12)


def test_files_are_sliced_by_a_search(faces, tmp_path, routing):
    data = faces(120)
    model = DistanceCovarianceClassifier(
        module=small_network, fairness_weight=1, max_epochs=2, random_state=0
    )
    options = {
        "params": {"sensitive_features": data.z},
        "scoring": make_fairness_scorer("delta_dp"),
    }
    files, array = (
        cross_validate(model, X, data.y, cv=2, error_score="raise", **options)["test_score"]
        for X in (ImageFiles(save(data.X, tmp_path)), data.X)
    )
    assert_array_equal(files, array)


@pytest.mark.parametrize(("room", "fewest", "most"), [(40, 0, 0), (10, 3 * 30, 4 * 30)])
@pytest.mark.filterwarnings("ignore:The model is constant")  # it is hardly trained
def test_a_fit_decodes_again_only_what_it_has_no_room_for(
    faces, tmp_path, monkeypatch, room, fewest, most
):
    data, decoded = faces(40), []
    files = ImageFiles(save(data.X, tmp_path))
    monkeypatch.setattr(_files, "_MOST_KEPT", room * data.X[0].nbytes)
    monkeypatch.setattr(_files, "as_shown", lambda image: decoded.append(1) or image.copy())
    options = {"encoding": None, "max_epochs": 4}
    model = fit(data, files, **options)
    assert fewest <= len(decoded) - 40 <= most
    assert_array_equal(model.predict_proba(files), fit(data, **options).predict_proba(data.X))


@pytest.mark.filterwarnings("ignore:The model is constant")  # it is hardly trained
def test_threads_change_no_result_and_stop_at_ctrl_c(faces, tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "_FEWEST_PIXELS_FOR_THREADS", 0)
    monkeypatch.setattr("skfairdc.running._chunks._CHUNK_CELLS", 1)
    data, before, during = faces(200), threading.enumerate(), []
    files = ImageFiles(save(data.X, tmp_path))
    model = fit(data, files)
    assert_array_equal(model.predict_proba(files), fit(data).predict_proba(data.X))

    def ctrl_c(*_):
        during.append(threading.active_count())
        raise KeyboardInterrupt

    model.module_.register_forward_hook(ctrl_c)
    for call in (lambda: fit(data, files, augment=ctrl_c), lambda: model.predict(files)):
        with pytest.raises(KeyboardInterrupt) as held:  # its traceback keeps the frames alive
            call()
        assert during.pop() > len(before)
        assert threading.enumerate() == before, held


def test_images_are_never_all_in_memory(faces, tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "_MOST_KEPT", 0)
    data = faces(3000, side=2)
    files = ImageFiles(save(data.X[:10], tmp_path) * 300, size=96)
    fit(faces(20), max_epochs=1)  # the imports of a first fit are not at issue
    tracemalloc.start()
    fit(
        data,
        files,
        max_epochs=1,
        batch_size=32,
        module=lambda: nn.Sequential(nn.AvgPool2d(32), small_network()),
    ).predict(files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.prod(files.shape) / 3  # the chunks in flight are a sixth to a fifth


def test_a_module_that_takes_a_view_of_its_features(faces):
    class Viewer(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head = nn.Conv2d(3, 4, 3), nn.Linear(400, 1)

        def forward(self, images):
            return self.head(self.body(images).view(len(images), -1))

    data = faces(300)
    model = fit(
        data,
        module=Viewer,
        penalize="features",
        feature_layer="body",
        max_epochs=5,
        fairness_weight=0.01,
    )
    assert model.score(data.X, data.y) > 0.75


def test_augmentation_changes_training_batches_only(faces):
    data, seen = faces(100), []

    def record(images):
        seen.append(len(images))
        return images

    model = fit(data, augment=["flip", record])
    assert_array_equal(model.predict_proba(data.X), model.predict_proba(data.X))
    assert sum(seen) == 2 * 100
    assert not np.allclose(model.predict_proba(data.X), fit(data).predict_proba(data.X))


@pytest.mark.parametrize(
    ("kind", "parameters", "head"),
    [
        (DistanceCovarianceClassifier, {}, [(100, 512), (2, 100)]),
        (FairScratchTicketClassifier, {"sparsity_pattern": "kernel"}, [(2, 512)]),
        (
            FairScratchTicketClassifier,
            {"penalty": "adversarial", "sparsity_pattern": "row"},
            [(512, 512), (2, 512)],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The model is constant")  # it is hardly trained
def test_resnet18_has_the_papers_heads(faces, kind, parameters, head):
    data = faces(16)
    model = fit(data, kind=kind, module="resnet18", max_epochs=1, **parameters)
    assert [tuple(each.shape) for each in model.module_.parameters() if each.ndim == 2] == head
    saved = pickle.dumps(model)
    assert_array_equal(pickle.loads(saved).predict_proba(data.X), model.predict_proba(data.X))
    if kind is FairScratchTicketClassifier:
        assert len(model.masks_) == 20 + len(head)
        assert len(saved) < 4 * 11e6 / 20


def test_bad_images_are_named(faces, few):
    data = faces(40)
    model, holed = fit(data), data.X.astype(float)
    holed[7, 0, 0, 0] = np.nan
    for call, message in [
        (lambda: fit(data, module=None), 'Set module to "resnet18"'),
        (lambda: fit(few, module="resnet18"), "X is a table"),
        (lambda: fit(few, module=None, augment="flip"), "X is a table"),
        (lambda: fit(data, augment="rotate"), "augment must be 'flip', 'crop'"),
        (lambda: fit(data, holed), "NaN or infinity"),
        (lambda: fit(data, [*data.X[1:], data.X[0, :5]]), "differ in shape"),
        (lambda: fit(data, module=nn.Conv2d(1, 2, 3)), r"\(rows, channels, height, width\)"),
        (lambda: model.predict(data.X[:, :8]), r"fitted on images of shape \(3, 12, 12\)"),
        (lambda: model.predict(data.X / 255), "fitted on integer pixels"),
        (lambda: model.predict(data.X[0]), "fitted on images of shape"),
        (lambda: fit(few, module=None).predict(data.X), "fitted on a table"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
