"""Training, the penalty and the metrics, each beside the usual way of doing the same."""

from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise
from typing import Any

import dcor
import numpy as np
import peers
import torch
from common import acs, adult, fit_quietly, one_thread, seconds, show, split
from fairlearn.metrics import demographic_parity_difference
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from skorch import NeuralNet
from torch import Tensor, nn

from skfairdc import DistanceCovarianceClassifier, metrics
from skfairdc.model_selection import fairness_path
from skfairdc.nn.functional import distance_covariance


def by_matrices(a: Tensor, b: Tensor) -> Tensor:
    """The definition: two n×n matrices, double-centred."""

    def centred(points: Tensor) -> Tensor:
        distances = torch.cdist(points, points)
        return distances - distances.mean(0) - distances.mean(1, keepdim=True) + distances.mean()

    return (centred(a) * centred(b)).mean()


class StockLoss(nn.Module):
    def forward(self, logits: Tensor, y: dict[str, Tensor]) -> Tensor:
        penalty = by_matrices(logits.softmax(1), y["group"])
        return nn.functional.cross_entropy(logits, y["label"]) + 2 * penalty


def fits(hidden: tuple[int, ...]) -> tuple[Callable[[], Any], ...]:
    """Ours, stock skorch and a bare loop: five epochs of one network on one one-hot matrix."""
    train, _ = split(adult(), 0)
    one_hot = OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category")
    X = make_column_transformer(one_hot, remainder=StandardScaler()).fit_transform(train.X)
    X = np.ascontiguousarray(X, dtype=np.float32)
    y = {"label": train.y, "group": np.eye(2, dtype=np.float32)[train.z]}

    def network() -> nn.Module:
        layers = [(nn.Linear(*pair), nn.ReLU()) for pair in pairwise([X.shape[1], *hidden, 2])]
        return nn.Sequential(*list(chain(*layers))[:-1])

    def bare() -> None:
        module = network()
        optimizer = torch.optim.SGD(module.parameters(), lr=0.1, momentum=0.9, fused=True)
        inputs, labels = torch.tensor(X).split(256), torch.tensor(train.y).split(256)
        for rows, target in 5 * list(zip(inputs, labels, strict=True)):
            optimizer.zero_grad()
            nn.functional.cross_entropy(module(rows), target).backward()
            optimizer.step()

    def stock() -> None:
        NeuralNet(
            network(),
            StockLoss,
            lr=0.1,
            optimizer__momentum=0.9,
            max_epochs=5,
            batch_size=256,
            iterator_train__shuffle=True,
            train_split=None,
            verbose=0,
        ).fit(X, y)

    ours = DistanceCovarianceClassifier(
        fairness_weight=2,
        encoding=None,
        hidden_layer_sizes=hidden,
        optimizer="sgd",
        lr_schedule="constant",
        max_epochs=5,
        batch_size=256,
    )
    return partial(ours.fit, X, train.y, sensitive_features=train.z), stock, bare


def penalties(n_rows: int, n_groups: int) -> tuple[Callable[[], Any], ...]:
    scores = torch.rand(n_rows, requires_grad=True)
    groups = torch.randint(n_groups, (n_rows,))
    one_hot = torch.eye(n_groups)[groups]
    return (
        lambda: distance_covariance(scores, groups).backward(),
        lambda: by_matrices(scores[:, None], one_hot).backward(),
    )


def main() -> None:
    one_thread()
    rows = []

    def compare(work: str, peer: str, *calls: Callable[[], Any], **timing: int) -> None:
        ours, *theirs = seconds(*calls, **timing)
        times = {"Ours, ms": 1e3 * ours, "Peer, ms": 1e3 * min(theirs)}
        rows.append({"Work": work, "Peer": peer, **times, "Ratio": min(theirs) / ours})

    for n_rows, n_groups, repeats in [(256, 2, 300), (256, 10, 300), (4096, 2, 2)]:
        work = f"Penalty, forward and backward, {n_rows:,} rows, {n_groups} groups"
        compare(work, "n×n", *penalties(n_rows, n_groups), rounds=9, repeats=repeats)
    for hidden in [(32,), (200, 200, 20)]:
        ours, stock, bare = fits(hidden)
        work = f"Fit on Adult, hidden layers {'-'.join(map(str, hidden))}"
        compare(work, "stock skorch, n×n", ours, stock, rounds=3)
        compare(work, "bare torch loop, no penalty", ours, bare, rounds=3)

    for name, data in [("Adult", adult()), ("ACS", acs())]:
        train, _ = split(data, 0)
        for constraints in ("demographic_parity", "equalized_odds"):
            ours, oxonfair, reduction = (
                partial(fit, train, constraints, 0)
                for fit in (peers.ours, peers.oxonfair, peers.reduction)
            )
            work = f"Fit at `max_gap=0.01`, {name}, {constraints.replace('_', ' ')}"
            compare(work, "OxonFair", ours, oxonfair, rounds=7)
            if name == "Adult":
                compare(work, "ExponentiatedGradient", ours, reduction, rounds=1)

    train, test = split(adult(), 0)
    model = DistanceCovarianceClassifier(random_state=0)
    path = partial(fairness_path, model, train.X, train.y, sensitive_features=train.z)
    compare("Path of 20 gaps, Adult", "one fit of ours", path, partial(fit_quietly, model, train))
    predictors = [fit(train, "demographic_parity", 0) for fit in (peers.ours, peers.oxonfair)]
    compare("Predict 9,769 rows, Adult", "OxonFair", *(partial(each, test) for each in predictors))

    rng = np.random.default_rng(0)
    scores, (y, decisions, groups) = rng.random(10**6), rng.integers(2, size=(3, 10**6))
    compare(
        "`distance_covariance`, 10⁶ rows",
        "dcor, its faster method",
        partial(metrics.distance_covariance, scores, sensitive_features=groups),
        *(
            partial(dcor.distance_covariance_sqr, scores, groups.astype(float), method=method)
            for method in ("mergesort", "avl")
        ),
        rounds=3,
    )
    for kind, z in [("integer", groups), ("text", np.array(["female", "male"], object)[groups])]:
        gaps = metrics.delta_dp, demographic_parity_difference
        calls = [partial(gap, y, decisions, sensitive_features=z) for gap in gaps]
        compare(f"`delta_dp`, 10⁶ rows, {kind} groups", "fairlearn", *calls, rounds=3)
    show(rows)


if __name__ == "__main__":
    main()
