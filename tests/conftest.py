import gc
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from hypothesis import settings
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch
from threadpoolctl import threadpool_limits

import skfairdc
from skfairdc import FairNetClassifier
from skfairdc.datasets import load_adult
from skfairdc.estimators._base import BaseFair

# A statistical test must pass on other draws too: run it with TEST_SEED=1, 2, and so on.
SEED = int(os.environ.get("TEST_SEED", 0))

# The tests run on every core at once, where threads would only wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"
threadpool_limits(1)
torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk through all of torch's objects again


@pytest.fixture(autouse=True)
def same_draws_in_every_run():
    np.random.seed(SEED)  # noqa: NPY002
    torch.manual_seed(SEED)


@pytest.fixture(scope="session")
def seed():
    return SEED


def draw_people(n_rows, seed=0):
    """A table in which `proxy` reveals the group, and the label leans on the group."""
    rng = np.random.default_rng(seed + 1000 * SEED)
    group = rng.integers(2, size=n_rows)
    X = pd.DataFrame(
        {
            "skill": rng.normal(size=n_rows),
            "proxy": group + 0.4 * rng.normal(size=n_rows),
            "noise": rng.normal(size=n_rows),
        }
    )
    merit = 1.5 * X["skill"].to_numpy() + 1.5 * (group - 0.5) + rng.logistic(size=n_rows) / 2
    return Bunch(X=X, y=(merit > 0).astype(int), z=group, merit=merit)


@pytest.fixture(scope="session")
def draw():
    return draw_people


@pytest.fixture
def few():
    return draw_people(300)


@pytest.fixture
def people():
    return draw_people(4000)


@pytest.fixture
def unseen():
    return draw_people(40_000, seed=1)


@pytest.fixture(scope="session")
def adult():
    table = load_adult()
    y, z = table.target, table.sensitive_features
    parts = train_test_split(
        table.data, y, z, test_size=0.2, random_state=0, stratify=2 * y + (z == "Male")
    )
    return Bunch(**dict(zip(["X", "X_test", "y", "y_test", "z", "z_test"], parts, strict=True)))


def draw_faces(n_images, seed=0, side=12):
    """uint8 images, channels last. Red shows the group, and green the skill."""
    people = draw_people(n_images, seed)
    tints = people.X[["proxy", "skill", "noise"]].to_numpy()[:, None, None]
    grain = np.random.default_rng(seed).normal(size=(n_images, side, side, 3))
    people.X = (120 + 30 * tints + 10 * grain).clip(0, 255).astype(np.uint8)
    return people


@pytest.fixture(scope="session")
def faces():
    return draw_faces


def quick(kind):
    """Each public estimator, set to fit in a moment, and to steer if it can."""
    network = FairNetClassifier(
        fairness_weight=0, hidden_layer_sizes=32, max_epochs=3, batch_size=100
    )
    if kind is skfairdc.FairProjectionClassifier:
        return kind(network, group_estimator=network, max_gap=0.25, random_state=0)
    model = kind(
        hidden_layer_sizes=32, max_epochs=4, batch_size=100, learning_rate=0.03, random_state=0
    )
    return model.set_params(max_gap=0.25) if hasattr(model, "max_gap") else model


PUBLIC = [getattr(skfairdc, name) for name in skfairdc.__all__]
ESTIMATORS = [kind for kind in PUBLIC if issubclass(kind, BaseFair)]


@pytest.fixture(scope="module")
def quick_estimators():
    return [quick(kind) for kind in ESTIMATORS]


@pytest.fixture(params=ESTIMATORS, ids=lambda kind: kind.__name__)
def estimator(request):
    return quick(request.param)


@pytest.fixture(scope="session")
def answer():
    def finest(model, X):
        methods = ("predict_proba", "transform", "predict")
        return next(getattr(model, name) for name in methods if hasattr(model, name))(X)

    return finest


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.fixture(scope="session")
def data_folder():
    folder = Path(os.environ.get("SKFAIRDC_DATA", ""))
    if not (folder / "acs").is_dir():
        pytest.skip("SKFAIRDC_DATA does not name a folder of benchmark tables")
    return folder
