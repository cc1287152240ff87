"""joblib's Dask backend, on a real cluster of two processes on loopback."""

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfairdc import DistanceCovarianceClassifier
from skfairdc.metrics import make_fairness_scorer
from skfairdc.model_selection import compare, fairness_path

MODEL = DistanceCovarianceClassifier(max_gap=0.1, max_epochs=3, random_state=0)


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        yield client


def search(data):
    scoring = {"accuracy": "accuracy", "gap": make_fairness_scorer("delta_dp")}
    grid = {"distancecovarianceclassifier__max_gap": [0.1, 0.2]}
    found = GridSearchCV(
        make_pipeline(StandardScaler(), MODEL),
        grid,
        scoring=scoring,
        refit=False,
        cv=2,
        error_score="raise",
    )
    return pd.DataFrame(found.fit(data.X, data.y, sensitive_features=data.z).cv_results_).filter(
        like="test"
    )


def path(data):
    found = fairness_path(MODEL, data.X, data.y, sensitive_features=data.z, fairness_weights=[1, 9])
    return found.table.assign(first=[each.predict_proba(data.X)[0, 0] for each in found.estimators])


def comparison(data):
    models = {"ours": make_pipeline(StandardScaler(), MODEL), "plain": LogisticRegression()}
    table = compare(models, data.X, data.y, sensitive_features=data.z, cv=2, verbose=False)
    return table.filter(regex="accuracy|delta")


@pytest.mark.parametrize("work", [search, path, comparison])
def test_results_equal_serial_ones(client, people, routing, work):
    def tasks():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    serial, before = work(people), tasks()
    with joblib.parallel_config(backend="dask"):
        spread = work(people)
    assert tasks() > before
    assert serial.notna().all(axis=None)
    assert_array_equal(spread, serial)
