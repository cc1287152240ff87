"""Measure"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dcor
import numpy as np
import sklearn
import stock
import torch
from fairlearn import metrics as fairlearn
from fairret.loss import NormLoss
from fairret.statistic import PositiveRate
from scipy.stats import ks_2samp
from simulated import World
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer

from races import Lanes, Race
from skfairdc import metrics
from skfairdc.nn import Batch, DistanceCovariance, Surrogate

RATES = {
    "selection": fairlearn.selection_rate,
    "tpr": fairlearn.true_positive_rate,
    "fpr": fairlearn.false_positive_rate,
    "accuracy": accuracy_score,
}


def gap(ours: Any, theirs: Any, n_rows: int, groups: int = 2) -> Lanes:
    X, y, z = World(groups=groups).draw(n_rows)
    names = np.array([f"group {code}" for code in range(groups)], object)[z]
    arguments = y, (X[:, 1] > 0).astype(int)
    return Lanes(*(partial(each, *arguments, sensitive_features=names) for each in (ours, theirs)))


def frame(y_true: Any, y_pred: Any, **attribute: Any) -> Any:
    """With a fiftieth of our resamples, or it would take minutes."""
    intervals = {"n_boot": 20, "ci_quantiles": [0.025, 0.975]}
    return fairlearn.MetricFrame(
        metrics=RATES, y_true=y_true, y_pred=y_pred, **attribute, **intervals
    )


def distributions() -> Lanes:
    X, y, z = World().draw(10**6)
    return Lanes(
        partial(metrics.delta_ks, y, X[:, 1], sensitive_features=z),
        lambda: ks_2samp(X[z == 0, 1], X[z == 1, 1], method="asymp"),
    )


def distance(name: str, n_rows: int, groups: int, columns: int = 1) -> Lanes:
    X, _, z = World(groups=groups).draw(n_rows)
    values = np.squeeze(X[:, 1 : 1 + columns]).copy()
    # dcor has fast methods for two columns of numbers, which two groups are too.
    points = stock.as_points(z).astype(float) if groups > 2 else z.astype(float)
    method = "mergesort" if values.ndim == points.ndim == 1 else "naive"
    kind = "categorical" if groups else "continuous"
    return Lanes(
        partial(getattr(metrics, name), values, sensitive_features=z, sensitive_type=kind),
        partial(getattr(dcor, f"{name}_sqr"), values, points, method=method),
    )


def scorer(n_rows: int) -> Lanes:
    X, y, z = World().draw(n_rows)
    model = LogisticRegression().fit(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        theirs = make_scorer(fairlearn.demographic_parity_difference)
        scorers = (
            metrics.make_fairness_scorer("delta_dp"),
            theirs.set_score_request(sensitive_features=True),
        )

    def score(scorer: Any) -> float:
        with sklearn.config_context(enable_metadata_routing=True):
            return scorer(model, X, y, sensitive_features=z)

    return Lanes(*(partial(score, each) for each in scorers))


def penalty(n_rows: int, groups: int = 2, classes: int = 2, surrogate: bool = False) -> Lanes:
    z = World(groups=groups).draw(n_rows).z
    logits, points = (
        torch.randn(n_rows, classes, requires_grad=True),
        torch.tensor(stock.as_points(z)),
    )
    batch = Batch(logits=logits, attribute=torch.tensor(z) if groups else points)
    ours, norm = Surrogate() if surrogate else DistanceCovariance(), NormLoss(PositiveRate())

    def theirs() -> torch.Tensor:
        return (
            norm(logits.diff(), points)
            if surrogate
            else stock.by_matrices(logits.softmax(1), points)
        )

    return Lanes(lambda: ours(batch).backward(), lambda: theirs().backward())


def races() -> Iterator[Race]:
    parity = partial(gap, metrics.delta_dp, fairlearn.demographic_parity_difference)
    yield Race("`delta_dp`, 10³ rows", "fairlearn", partial(parity, 10**3))
    yield Race("`delta_dp`, 10⁶ rows", "fairlearn", partial(parity, 10**6))
    odds = partial(gap, metrics.delta_eo, fairlearn.equalized_odds_difference, 10**5, 50)
    yield Race("`delta_eo`, 10⁵ rows, 50 groups", "fairlearn", odds)
    opportunity = partial(gap, metrics.delta_eopp, fairlearn.equal_opportunity_difference, 10**5)
    yield Race("`delta_eopp`, 10⁵ rows", "fairlearn", opportunity)
    yield Race("`delta_ks`, 10⁶ rows", "SciPy's `ks_2samp`", distributions)
    report = partial(gap, metrics.group_report, frame, 10**4)
    yield Race("`group_report`, 10⁴ rows", "`MetricFrame`, 20 resamples", report)
    yield Race("Scorer, 10³ rows", "fairlearn in `make_scorer`", partial(scorer, 10**3))
    yield Race("Scorer, 10⁵ rows", "fairlearn in `make_scorer`", partial(scorer, 10**5))
    for work, *arguments in [
        ("10³ rows", 10**3, 2),
        ("10⁶ rows", 10**6, 2),
        ("10³ rows, continuous", 10**3, 0),
        ("10⁵ rows, continuous", 10**5, 0),
        ("3,000 rows, 50 groups", 3000, 50),
        ("3,000 rows, 7 columns", 3000, 2, 7),
    ]:
        yield Race(
            f"`distance_covariance`, {work}",
            "dcor",
            partial(distance, "distance_covariance", *arguments),
        )
    correlation = partial(distance, "distance_correlation", 10**6, 0)
    yield Race("`distance_correlation`, 10⁶ rows, continuous", "dcor", correlation)
    for work, *arguments in [
        ("256 rows", 256),
        ("4,096 rows", 4096),
        ("256 rows, 50 groups", 256, 50),
        ("256 rows, continuous", 256, 0),
        ("256 rows, 7 classes", 256, 2, 7),
    ]:
        yield Race(f"Penalty and gradient, {work}", "n×n", partial(penalty, *arguments))
    yield Race("Surrogate and gradient, 256 rows", "fairret", partial(penalty, 256, surrogate=True))
