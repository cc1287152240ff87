"""
Rates in each group
===================

A model that holds a gap between the sexes says nothing of race. The report shows each group's
rates, with 95% intervals.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split

from skfairdc import DistanceCovarianceClassifier
from skfairdc.datasets import load_adult
from skfairdc.metrics import GroupRatesDisplay

adult = load_adult()
X, X_test, y, y_test = train_test_split(
    adult.frame.drop(columns="income"), adult.target, random_state=0
)
model = DistanceCovarianceClassifier(random_state=0).fit(X, y, sensitive_features="sex")

groups = X_test[["race", "sex"]]
GroupRatesDisplay.from_predictions(y_test, model.predict(X_test), sensitive_features=groups)
plt.show()
