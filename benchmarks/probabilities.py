"""What closing the parity gap on Adult does to the probabilities."""

import numpy as np
import pandas as pd
from common import adult, one_thread, show, split
from sklearn.metrics import log_loss, roc_auc_score

from skfairdc import DistanceCovarianceClassifier
from skfairdc.metrics import delta_dp

SETTINGS = [
    {"fairness_weight": 0},
    {"max_gap": 0.2},
    {"max_gap": 0.05},
    {"max_gap": 0.02},
    {"max_gap": 0.02, "correction": False},
]


def calibration_error(y: np.ndarray, probability: np.ndarray) -> float:
    """The mean distance between predicted and observed rates, over ten bins of equal width."""
    bins = np.minimum(10 * probability, 9).astype(int)
    return np.abs(np.bincount(bins, probability - y)).sum() / len(y)


def main() -> None:
    one_thread()
    rows = []
    for setting in SETTINGS:
        for seed in range(5):
            train, test = split(adult(), seed)
            model = DistanceCovarianceClassifier(random_state=seed, **setting)
            model.fit(train.X, train.y, sensitive_features=train.z)
            probability = model.predict_proba(test.X)[:, 1]
            row = {
                "Setting": ", ".join(f"`{name}={value}`" for name, value in setting.items()),
                "Accuracy": 100 * model.score(test.X, test.y),
                "Changed": 100 * getattr(model, "changed_share_", 0),
                "Log loss": log_loss(test.y, probability),
                "AUC": roc_auc_score(test.y, probability),
                "Calibration error": 100 * calibration_error(test.y, probability),
            }
            for threshold in (0.1, 0.3, 0.5, 0.7, 0.9):
                gap = delta_dp(test.y, probability > threshold, sensitive_features=test.z)
                row[f"ΔDP at {threshold}"] = 100 * gap
            rows.append(row)
    table = pd.DataFrame(rows).groupby("Setting", sort=False).mean()
    show(
        table.round(
            {name: 3 if name in ("Log loss", "AUC") else 2 for name in table}
        ).reset_index(),
        "g",
    )


if __name__ == "__main__":
    main()
