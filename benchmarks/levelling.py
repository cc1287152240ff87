"""Each group's selection rate before and after steering, over seeds on the same rows.

The groups are four races by sex, which the inputs hardly reveal.
"""

from itertools import combinations

import numpy as np
from common import fit_quietly, one_thread, show
from worlds import WORLDS

from skfairdc import DistanceCovarianceClassifier

SETTINGS = {
    "Unconstrained": {"fairness_weight": 0},
    "`max_gap=0.05`": {"max_gap": 0.05},
    "The same, `correction=False`": {"max_gap": 0.05, "correction": False},
}


def main() -> None:
    one_thread()
    (train, unseen, _), rows, before = WORLDS["races by sex"].draw(0), [], None
    for name, parameters in SETTINGS.items():
        decisions = []
        for seed in range(10):
            model = DistanceCovarianceClassifier(random_state=seed, **parameters)
            fit_quietly(model, train)
            decisions.append(model.predict(unseen.X))
        rates = np.array([np.bincount(unseen.z, d) for d in decisions]) / np.bincount(unseen.z)
        selected = np.mean(decisions, axis=1)
        if before is None:
            before, is_below = rates, rates.mean(0) < selected.mean()
        shares = {
            "Accuracy": np.mean(decisions == unseen.y),
            "Gap": np.ptp(rates, axis=1).mean(),
            "Least selected": selected.min(),
            "Most selected": selected.max(),
            "Worst fall below the average": (before - rates)[:, is_below].max(),
            "Decisions that differ": np.mean(
                [np.mean(a != b) for a, b in combinations(decisions, 2)]
            ),
        }
        rows.append({"Model": name} | {title: 100 * share for title, share in shares.items()})
    show(rows, ".1f")


if __name__ == "__main__":
    main()
