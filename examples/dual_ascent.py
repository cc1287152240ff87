"""
The paper's dual ascent
=======================

With a numeric ``fairness_weight`` and a ``dual_step``, λ rises after each epoch in proportion to
the penalty.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split

from skfairdc import DistanceCovarianceClassifier
from skfairdc.datasets import load_adult
from skfairdc.model_selection import HistoryDisplay

adult = load_adult()
X, X_val, y, y_val = train_test_split(
    adult.frame.drop(columns="income"), adult.target, random_state=0
)
model = DistanceCovarianceClassifier(
    fairness_weight=1, dual_step=300, max_epochs=10, random_state=0
)
model.fit(X, y, sensitive_features="sex", X_val=X_val, y_val=y_val)
print(f"λ ends at {model.fairness_weight_:.1f}, and the validation gap at {model.gap_:.3f}.")

HistoryDisplay.from_estimator(model)
plt.show()
