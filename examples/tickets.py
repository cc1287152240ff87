"""
Tickets of several sizes
========================

Accuracy against ΔDP on Adult, for masks over random weights and for the trained dense network.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split

from skfairdc import FairNetClassifier, FairScratchTicketClassifier
from skfairdc.datasets import load_adult
from skfairdc.metrics import delta_dp

adult = load_adult()
X, X_test, y, y_test, sex, sex_test = train_test_split(
    adult.data, adult.target, adult.sensitive_features, random_state=0
)

# Numeric weights, so that each curve is the penalty's own, with no correction on top.
WEIGHTS = [0, 1, 3, 10, 30]
models = {"Dense": FairNetClassifier(hidden_layer_sizes=(128, 128))}
for ratio in (0.005, 0.02, 0.1, 0.8):
    models[f"Ticket, {100 * ratio:g}%"] = FairScratchTicketClassifier(remaining_ratio=ratio)

plt.style.use("tableau-colorblind10")
_, axes = plt.subplots(figsize=(6, 4), layout="constrained")
for (name, model), marker in zip(models.items(), "o^svD", strict=True):
    gaps, scores = [], []
    for weight in WEIGHTS:
        model.set_params(fairness_weight=weight, random_state=0).fit(X, y, sensitive_features=sex)
        decisions = model.predict(X_test)
        gaps.append(100 * delta_dp(y_test, decisions, sensitive_features=sex_test))
        scores.append(100 * (decisions == y_test).mean())
    style = {"color": "black", "linestyle": "--"} if name == "Dense" else {}
    axes.plot(gaps, scores, marker=marker, label=name, **style)

axes.set(xlabel="ΔDP on test rows (points)", ylabel="Test accuracy (%)", xlim=(0, None))
axes.set_title("Adult, distance covariance at λ = 0 to 30")
axes.legend()
plt.show()
