"""
The whole trade-off
===================

Twenty gaps from one path. The estimates come from the training rows alone, and the test rows
check them.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split

from skfairdc import DistanceCovarianceClassifier
from skfairdc.datasets import load_adult
from skfairdc.metrics import delta_dp
from skfairdc.model_selection import TradeoffDisplay, fairness_path

adult = load_adult()
X, X_test, y, y_test, sex, sex_test = train_test_split(
    adult.data, adult.target, adult.sensitive_features, random_state=0
)
path = fairness_path(DistanceCovarianceClassifier(random_state=0), X, y, sensitive_features=sex)
print(path.table.head().round(3).to_string())

decisions = [model.predict(X_test) for model in path.estimators]
tested = TradeoffDisplay(
    [delta_dp(y_test, each, sensitive_features=sex_test) for each in decisions],
    [(each == y_test).mean() for each in decisions],
    gap_name="delta_dp",
)
tested.plot(TradeoffDisplay.from_path(path, name="Estimated").ax_, name="On test rows")
plt.show()
