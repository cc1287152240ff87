"""The tickets paper's claims, at numeric weights, so that no correction hides a weak penalty."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common import Data, adult, census, data_path, one_thread, show, split
from sklearn.model_selection import train_test_split

from skfairdc import FairNetClassifier, FairScratchTicketClassifier
from skfairdc.metrics import delta_dp
from skfairdc.nn import Adversary

RATIOS = [0.005, 0.02, 0.05, 0.1, 0.4, 0.8]
SEEDS = range(3)
# At each, the dense network's ΔDP on Adult is a few points.
WEIGHTS = {
    "logistic": 0.2,
    "hinge": 0.1,
    "linear": 0.1,
    "adversarial": 10,
    "distance_covariance": 10,
}
PAPER = {"penalty": "logistic", "fairness_weight": 0.2, "hidden_layer_sizes": (128, 128)}
CHANGES = [
    {"fairness_weight": 0},
    *({"penalty": penalty, "fairness_weight": weight} for penalty, weight in WEIGHTS.items()),
    # A dense adversary of the features, and then the paper's, which is a ticket as well.
    {"penalty": "adversarial", "fairness_weight": WEIGHTS["adversarial"], "penalize": "features"},
    {"penalty": Adversary(remaining_ratio=0.1), "fairness_weight": WEIGHTS["adversarial"]},
    *({"init": init} for init in ("kaiming_normal", "kaiming_uniform", "xavier_normal")),
    {"sparsity_pattern": "filter"},
    *({"variant": variant} for variant in ("fine_tuned", "redrawn", "random", "trained")),
]


def cell(fit: Callable[[Data, int], Any], splits: Callable[[int], tuple[Data, Data]]) -> str:
    scores = []
    for seed in SEEDS:
        train, test = splits(seed)
        decisions = fit(train, seed).predict(test.X)
        gap = delta_dp(test.y, decisions, sensitive_features=test.z)
        scores.append([np.mean(decisions == test.y), gap])
    return "{:.1f} / {:.1f}".format(*100 * np.mean(scores, 0))


def fit(kind: type, train: Data, seed: int, **changes: Any) -> Any:
    model = kind(random_state=seed, **PAPER | changes)
    return model.fit(train.X, train.y, sensitive_features=train.z)


def transferred(source: Data, train: Data, seed: int, **changes: Any) -> Any:
    found = fit(FairScratchTicketClassifier, source, seed, **changes)
    return found.transfer(train.X, train.y, sensitive_features=train.z)


def across_ratios(fit: Callable[..., Any], splits: Callable[[int], Any]) -> dict[str, str]:
    return {f"{100 * r:g}%": cell(partial(fit, remaining_ratio=r), splits) for r in RATIOS}


def main() -> None:
    one_thread()
    ticket, dense = partial(fit, FairScratchTicketClassifier), partial(fit, FairNetClassifier)
    rows, splits = [], partial(split, adult())
    dense_parameters = FairNetClassifier().get_params().keys()
    for changes in CHANGES:
        row = {"Adult": ", ".join(f"`{name}={value!r}`" for name, value in changes.items())}
        row |= across_ratios(partial(ticket, **changes), splits)
        has_counterpart = changes.keys() <= dense_parameters
        rows.append(
            row | {"Dense": cell(partial(dense, **changes), splits) if has_counterpart else ""}
        )
    show(rows)

    frame = pd.read_parquet(data_path("acs/acsincome_2018_46states.parquet"))
    at_home = frame["STATE"] == "AL"
    source, home = census(frame[~at_home].sample(50_000, random_state=0)), census(frame[at_home])

    def few_rows(seed: int) -> tuple[Data, Data]:
        parts = train_test_split(*home, train_size=1000, random_state=seed)
        return Data(*parts[::2]), Data(*parts[1::2])

    ways = {
        "Scratch": ticket,
        "Fine-tuned": partial(ticket, variant="fine_tuned"),
        "Transferred": partial(transferred, source),
    }
    counterpart = {"Dense": cell(dense, few_rows)}
    show(
        [
            {"Alabama": name} | across_ratios(way, few_rows) | counterpart
            for name, way in ways.items()
        ]
    )


if __name__ == "__main__":
    main()
