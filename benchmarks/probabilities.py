"""What the penalty and the correction each do to the scores, and what score parity costs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import Data, acs, adult, fit_quietly, one_thread, show, split
from sklearn.metrics import log_loss, roc_auc_score
from worlds import mortgages

from skfairdc import DistanceCovarianceClassifier, FairProjectionClassifier
from skfairdc.audit import before_and_after
from skfairdc.metrics import delta_dp, delta_ks

SEEDS = range(10)


def fitted(train: Data, seed: int, **parameters: object) -> DistanceCovarianceClassifier:
    model = DistanceCovarianceClassifier(random_state=seed, **parameters)
    fit_quietly(model, train)
    return model


def ablation(train: Data, test: Data, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    free = DistanceCovarianceClassifier(fairness_weight=0, max_epochs=3)
    corrected = FairProjectionClassifier(free, random_state=seed)
    fit_quietly(corrected, train)
    default = fitted(train, seed)
    yield "Unconstrained", fitted(train, seed, fairness_weight=0).predict_proba(test.X)[:, 1]
    yield "The correction alone", corrected.predict_proba(test.X)[:, 1]
    yield "The penalty alone", before_and_after(default, test.X)["score_before"].to_numpy()
    yield "Both: the default", default.predict_proba(test.X)[:, 1]
    yield "`correction=False`", fitted(train, seed, correction=False).predict_proba(test.X)[:, 1]
    yield "`max_gap=0.2`", fitted(train, seed, max_gap=0.2).predict_proba(test.X)[:, 1]


def score_parity(train: Data, test: Data, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    free = fitted(train, seed, fairness_weight=0)
    fair = fitted(train, seed, constraints="score_parity", max_gap=0.03)
    before, scores = (free.predict_proba(each.X)[:, 1] for each in (train, test))
    ranks = np.empty(len(scores))
    for group in np.unique(train.z):
        own = np.sort(before[train.z == group])
        ranks[test.z == group] = own.searchsorted(scores[test.z == group]) / len(own)
    yield "Unconstrained", scores
    yield '`"score_parity"` at 0.03', fair.predict_proba(test.X)[:, 1]
    yield "Ranks within the known group", ranks


def figures(test: Data, scores: np.ndarray) -> dict[str, float]:
    """In percent, but for the log loss."""
    gaps = {
        f"ΔDP at {cut}": 100 * delta_dp(test.y, scores > cut, sensitive_features=test.z)
        for cut in (0.1, 0.5, 0.9)
    }
    return {
        "AUC": 100 * roc_auc_score(test.y, scores),
        "KS": 100 * delta_ks(test.y, scores, sensitive_features=test.z),
        "Accuracy": 100 * np.mean((scores > 0.5) == test.y),
        "Log loss": log_loss(test.y, scores),
    } | gaps


def main() -> None:
    one_thread()
    hmda = mortgages()._replace(z=(mortgages().z == 1).astype(int))
    for models, tables, columns in [
        (ablation, {"Adult": adult()}, slice(None)),
        (score_parity, {"Adult": adult(), "ACS": acs(), "HMDA": hmda}, ["AUC", "KS"]),
    ]:
        rows = []
        for name, data in tables.items():
            for seed in SEEDS:
                train, test = split(data, seed)
                for model, scores in models(train, test, seed):
                    rows.append({"Table": name, "Model": model} | figures(test, scores))
        means = pd.DataFrame(rows).groupby(["Table", "Model"], sort=False).mean()
        show(means.loc[:, columns].reset_index())


if __name__ == "__main__":
    main()
