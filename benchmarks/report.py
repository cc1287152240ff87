"""How often group_report's intervals cover the truth."""

from itertools import product

import numpy as np
from common import one_thread, show

from skfairdc.metrics import group_report

TRIALS = 1000
# The true-positive rate in each group. Base rates are 0.4, and false positives a third as common.
WORLDS = {
    "2 groups, apart": [0.8, 0.6],
    "2 groups, near": [0.72, 0.68],
    "2 groups, equal": [0.7, 0.7],
    "5 groups, apart": [0.8, 0.75, 0.7, 0.65, 0.6],
    "6 groups, in two camps": [0.8, 0.8, 0.8, 0.6, 0.6, 0.6],
    "5 groups, equal": [0.7] * 5,
}


def draw(rng: np.random.Generator, tpr: np.ndarray, n_rows: int) -> tuple[np.ndarray, ...]:
    groups, y = rng.integers(len(tpr), size=n_rows), rng.random(n_rows) < 0.4
    return y.astype(int), (rng.random(n_rows) < tpr[groups] / np.where(y, 1, 3)).astype(int), groups


def coverage(tpr: np.ndarray, rows_each: int) -> dict[str, float]:
    selected = 0.6 * tpr
    truths = {
        "Selection rate": (0, "selection_rate", selected[0]),
        "TPR": (0, "tpr", tpr[0]),
        "FPR": (0, "fpr", tpr[0] / 3),
        "Accuracy": (0, "accuracy", 0.6 + 0.2 * tpr[0]),
        "ΔDP": ("(gap)", "selection_rate", np.ptp(selected)),
        "ΔEO": ("(gap)", "delta_eo", np.ptp(tpr)),
        "Ratio": ("(ratio)", "selection_rate", selected.min() / selected.max()),
    }
    rng, covered = np.random.default_rng(0), dict.fromkeys(truths, 0.0)
    for trial in range(TRIALS):
        y, decisions, groups = draw(rng, tpr, rows_each * len(tpr))
        report = group_report(y, decisions, sensitive_features=groups, random_state=trial)
        for name, (row, column, truth) in truths.items():
            low, high = (report.loc[row, f"{column}_{end}"] for end in ("low", "high"))
            covered[name] += 100 * (low <= truth <= high) / TRIALS
    return covered


if __name__ == "__main__":
    one_thread()
    worlds = product(WORLDS.items(), (100, 2000))
    show(
        [
            {"World": name, "Rows a group": count} | coverage(np.array(tpr), count)
            for (name, tpr), count in worlds
        ],
        ".1f",
    )
