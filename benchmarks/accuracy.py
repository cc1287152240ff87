"""Accuracy, test gap and time to fit when a gap of 0.01 is asked for, beside the peers."""

import time
from functools import partial

import numpy as np
import peers
from common import GAPS, acs, adult, one_thread, show, split

# Each with the numbers of seeds to report: the reduction is too slow for twenty.
MODELS = [
    ("skfairdc", peers.ours, (5, 20)),
    ("OxonFair", peers.oxonfair, (5, 20)),
    ("ThresholdOptimizer", peers.thresholds, (5, 20)),
    ("ExponentiatedGradient", peers.reduction, (5,)),
    ("skfairdc, `correction=False`", partial(peers.ours, correction=False), (5, 20)),
]


def main() -> None:
    one_thread()
    rows = {}
    for model, fit, counts in MODELS:
        for name, data in [("Adult", adult()), ("ACS", acs())]:
            for (constraints, gap), label in zip(GAPS.items(), ("ΔDP", "ΔEO"), strict=True):
                scores = []
                for seed in range(max(counts)):
                    train, test = split(data, seed)
                    start = time.perf_counter()
                    predict = fit(train, constraints, seed)
                    taken, decisions = time.perf_counter() - start, predict(test)
                    reached = gap(test.y, decisions, sensitive_features=test.z)
                    scores.append([np.mean(decisions == test.y), reached, taken / 100])
                for count in counts:
                    row = rows.setdefault((count, model), {"Seeds": count, "Model": model})
                    row[f"{name} {label}"] = "{:.2f} / {:.2f} / {:.1f} s".format(
                        *100 * np.mean(scores[:count], 0)
                    )
    show(sorted(rows.values(), key=lambda row: row["Seeds"]))


if __name__ == "__main__":
    main()
