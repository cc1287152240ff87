"""How far the statistic of one batch lies from that of the population, as batches grow."""

import numpy as np
import torch
from common import adult, one_thread, show, split

from skfairdc import DistanceCovarianceClassifier
from skfairdc.nn.functional import distance_covariance

DRAWS = 2000


def main() -> None:
    one_thread()
    train, test = split(adult(), 0)
    rng, groups, rows = np.random.default_rng(0), torch.tensor(test.z), []
    for weight in (0, 30):
        model = DistanceCovarianceClassifier(fairness_weight=weight, random_state=0)
        model.fit(train.X, train.y, sensitive_features=train.z)
        scores = torch.tensor(model.predict_proba(test.X)[:, 1] * 2**0.5)
        # Batches are drawn with replacement, so the test rows are the population, exactly.
        truth = distance_covariance(scores, groups).item()
        for size in (16, 64, 256, 1024, 4096):
            batches = torch.tensor(rng.integers(len(scores), size=(DRAWS, size)))
            row = {"λ": f"{weight}", "Population": 1e3 * truth, "Batch": f"{size:,}"}
            for name, unbiased in ("Vₙ", False), ("Uₙ", True):
                values = [
                    distance_covariance(scores[batch], groups[batch], unbiased=unbiased).item()
                    for batch in batches
                ]
                errors = 1e3 * (np.array(values) - truth)
                row |= {f"{name} bias": errors.mean(), f"{name} spread": errors.std()}
            rows.append(row)
    show(rows, ".2f")


if __name__ == "__main__":
    main()
