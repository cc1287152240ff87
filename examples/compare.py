"""
Several models on the same folds
================================

``compare`` cross-validates ours, scikit-learn's and fairlearn's classifiers alike.
"""

import matplotlib.pyplot as plt
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.ensemble import HistGradientBoostingClassifier

from skfairdc import (
    DistanceCovarianceClassifier,
    FairProjectionClassifier,
    FairScratchTicketClassifier,
)
from skfairdc.datasets import load_adult
from skfairdc.model_selection import TradeoffDisplay, compare

adult = load_adult()
boosting = HistGradientBoostingClassifier()
models = {
    "Boosting": boosting,
    "ThresholdOptimizer": ThresholdOptimizer(estimator=boosting),
    "Network, max_gap=0.02": DistanceCovarianceClassifier(),
    "Network, max_gap=0.1": DistanceCovarianceClassifier(max_gap=0.1),
    "Ticket, max_gap=0.05": FairScratchTicketClassifier(max_gap=0.05),
    "Projected boosting, max_gap=0.08": FairProjectionClassifier(boosting, max_gap=0.08),
}
table = compare(
    models,
    adult.data,
    adult.target,
    sensitive_features=adult.sensitive_features,
    cv=3,
    verbose=False,
)
print(table[["accuracy", "delta_dp", "delta_eo", "needs_attribute"]].round(3).to_string())

TradeoffDisplay.from_comparison(table)
plt.show()
