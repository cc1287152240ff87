"""Accuracy and gaps as a numeric fairness_weight rises, beside unconstrained boosting."""

import numpy as np
from common import GAPS, acs, adult, boosting, one_thread, show, split

from skfairdc import DistanceCovarianceClassifier


def main() -> None:
    one_thread()
    rows = []
    for weight in [None, 0, 1, 3, 10, 30]:
        row = {"Model": "Boosting" if weight is None else f"`fairness_weight={weight}`"}
        for name, data in [("Adult", adult()), ("ACS", acs())]:
            scores = []
            for seed in range(5):
                train, test = split(data, seed)
                if weight is None:
                    model = boosting(train.X, seed).fit(train.X, train.y)
                else:
                    model = DistanceCovarianceClassifier(fairness_weight=weight, random_state=seed)
                    model.fit(train.X, train.y, sensitive_features=train.z)
                decisions = model.predict(test.X)
                gaps = [gap(test.y, decisions, sensitive_features=test.z) for gap in GAPS.values()]
                scores.append([np.mean(decisions == test.y), *gaps])
            row |= zip(
                [f"{name} accuracy", f"{name} ΔDP", f"{name} ΔEO"],
                100 * np.mean(scores, 0),
                strict=True,
            )
        rows.append(row)
    show(rows)


if __name__ == "__main__":
    main()
