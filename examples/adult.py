"""
A grid search on Adult
======================

Cross-validate accuracy against ΔDP and ΔEO in a Pipeline, beside fairlearn. It needs no network.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import sklearn
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from skfairdc import DistanceCovarianceClassifier
from skfairdc.datasets import load_adult
from skfairdc.metrics import make_fairness_scorer
from skfairdc.model_selection import TradeoffDisplay, best_within, compare

adult = load_adult()
X, y, sex = adult.data, adult.target, adult.sensitive_features
folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, 2 * y + sex.cat.codes))

# "education" says again what "education-num" says. The network encodes the rest itself.
columns = make_column_transformer(("drop", ["education"]), remainder="passthrough")
pipeline = Pipeline(
    [
        ("columns", columns.set_output(transform="pandas")),
        ("net", DistanceCovarianceClassifier(random_state=0)),
    ]
)

# Routing is what hands each fold's sensitive_features to the network and to the scorers.
with sklearn.config_context(enable_metadata_routing=True):
    search = GridSearchCV(
        pipeline,
        [
            {"net__fairness_weight": [0, 10]},
            {"net__max_gap": [0.01, 0.05, 0.1]},
            {"net__max_gap": [0.02], "net__constraints": ["equalized_odds"]},
        ],
        scoring={
            "accuracy": "accuracy",
            "ΔDP": make_fairness_scorer("delta_dp"),
            "ΔEO": make_fairness_scorer("delta_eo"),
        },
        refit=best_within(0.02, gap="ΔDP", score="accuracy"),
        cv=folds,
    ).fit(X, y, sensitive_features=sex)

names = [
    ", ".join(f"{name.removeprefix('net__')}={value}" for name, value in parameters.items())
    for parameters in search.cv_results_["params"]
]
table = pd.DataFrame(
    {key: np.abs(search.cv_results_[f"mean_test_{key}"]) for key in search.scoring}, index=names
)

baselines = {
    f"fairlearn*, {constraints}": ThresholdOptimizer(
        estimator=HistGradientBoostingClassifier(), constraints=constraints
    )
    for constraints in ("demographic_parity", "equalized_odds")
}
with threadpool_limits(1):  # boosting's threads stall each other when the machine is busy
    theirs = compare(baselines, X, y, sensitive_features=sex, cv=folds, verbose=False)
theirs = theirs.rename(columns={"delta_dp": "ΔDP", "delta_eo": "ΔEO"})
table = pd.concat([table, theirs[table.columns]])

print("Adult, in percent, mean of 3 folds\n")
print((100 * table).round(2).to_string())
print("\n* ThresholdOptimizer on boosting, which needs each person's sex to predict.")
print(f"Most accurate with ΔDP within 2 points: {names[search.best_index_]}")

TradeoffDisplay(table["ΔDP"], table["accuracy"], names=table.index, gap_name="ΔDP").plot()
plt.show()
