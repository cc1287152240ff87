"""A search on a Dask cluster: here two local processes. Needs dask[distributed]."""

import joblib
import sklearn
from distributed import Client
from sklearn.model_selection import GridSearchCV

from skfairdc import DistanceCovarianceClassifier
from skfairdc.datasets import load_adult
from skfairdc.metrics import make_fairness_scorer
from skfairdc.model_selection import best_within

if __name__ == "__main__":
    sklearn.set_config(enable_metadata_routing=True)
    adult = load_adult()
    search = GridSearchCV(
        DistanceCovarianceClassifier(random_state=0),
        {"max_gap": [0.02, 0.04, 0.08]},
        scoring={"accuracy": "accuracy", "dp": make_fairness_scorer("delta_dp")},
        refit=best_within(0.05, gap="dp", score="accuracy"),
        cv=3,
    )
    # For a real cluster, give Client its scheduler's address.
    client = Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0")
    with client, joblib.parallel_config(backend="dask"):
        search.fit(adult.data, adult.target, sensitive_features=adult.sensitive_features)
    print(search.best_params_)
