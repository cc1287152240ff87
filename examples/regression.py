"""
A fair regression
=================

Hours worked in a week, predicted so that both sexes get the same distribution of predictions.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split

from skfairdc import DistanceCovarianceRegressor
from skfairdc.datasets import load_adult
from skfairdc.metrics import delta_ks

people = load_adult().frame
X, X_test, y, y_test = train_test_split(
    people.drop(columns="hours-per-week"), people["hours-per-week"], random_state=0
)
models = {
    "Unconstrained": DistanceCovarianceRegressor(fairness_weight=0, random_state=0),
    "max_gap=0.03": DistanceCovarianceRegressor(max_gap=0.03, random_state=0),
}

_, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained", sharex=True, sharey=True)
for ax, (name, model) in zip(axes, models.items(), strict=True):
    hours = model.fit(X, y, sensitive_features="sex").predict(X_test)
    for sex, line in [("Female", "-"), ("Male", "--")]:
        ax.ecdf(hours[X_test["sex"] == sex], label=sex, linestyle=line)
    gap = delta_ks(y_test, hours, sensitive_features=X_test["sex"])
    ax.set_title(f"{name}: R² {model.score(X_test, y_test):.2f}, test gap {gap:.2f}")
    ax.set_xlabel("Predicted hours")
axes[0].set_ylabel("Share predicted less")
axes[0].legend()
plt.show()
