"""What the settings of a training change and leave alone, and what `correction=False` costs."""

import argparse
import time
import warnings
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import worlds
from common import Data, acs, adult, data_path, one_thread, posts, show, split
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from skorch.callbacks import Callback
from torch import nn

from skfairdc import DistanceCovarianceClassifier, FairProjectionClassifier
from skfairdc.audit import before_and_after
from skfairdc.constraints import Parity
from skfairdc.datasets import load_utkface
from skfairdc.metrics import delta_dp

N_WORDS, LENGTH = 8000, 40


def fit(train: Data, seed: int, **parameters: Any) -> Any:
    model = DistanceCovarianceClassifier(random_state=seed, **parameters)
    return model.fit(train.X, train.y, sensitive_features=train.z)


def figures(decisions: Any, test: Data) -> np.ndarray:
    gap = delta_dp(test.y, decisions, sensitive_features=test.z)
    return 100 * np.array([np.mean(decisions == test.y), gap])


def pair(accuracy_and_gap: Any) -> str:
    return "{:.1f} / {:.1f}".format(*accuracy_and_gap)


def at_gap(gap: float, tight: np.ndarray, loose: np.ndarray) -> float:
    """The accuracy on the line through two points (accuracy, gap)."""
    return tight[0] + (gap - tight[1]) * (loose[0] - tight[0]) / (loose[1] - tight[1])


def idle(sets: int) -> list[dict[str, Any]]:
    """The least share of test decisions that are the default's."""
    rows = []
    for name, load in {"Adult": adult, "ACS": acs}.items():
        shares = []
        for seed in range(min(sets, 3)):
            train, test = split(load(), seed)
            usual = fit(train, seed).predict(test.X)
            settings = {"callbacks": [Callback()], "warm_start": True, "hidden_layer_sizes": 32}
            models = {key: fit(train, seed, **{key: value}) for key, value in settings.items()}
            shares.append({k: 100 * np.mean(m.predict(test.X) == usual) for k, m in models.items()})
        rows.append({"Table": name} | pd.DataFrame(shares).min().to_dict())
    return rows


def convolutional() -> nn.Module:
    blocks = [
        (nn.Conv2d(before, after, 3, 2), nn.BatchNorm2d(after), nn.ReLU())
        for before, after in [(3, 16), (16, 32)]
    ]
    top = nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(512, 2)
    return nn.Sequential(*blocks[0], *blocks[1], *top)


def bag_of_words() -> nn.Module:
    words = nn.EmbeddingBag(N_WORDS + 1, 32, padding_idx=0)
    nn.init.normal_(words.weight, std=0.1)
    return nn.Sequential(words, nn.Linear(32, 2))


@cache
def faces() -> Data:
    """Whether the person is over 30, by gender."""
    table = load_utkface(data_path("utkface_64.zip"), size=32)
    frame = table.frame[::2]
    y, z = frame["age"] > 30, frame["gender"] == frame["gender"].iloc[0]
    return Data(table.data[::2].load(), y.to_numpy(int), z.to_numpy(int))


@cache
def tokens() -> Data:
    words = posts().X.str.split()
    common = words.explode().value_counts().index[:N_WORDS]
    ids = {word: number for number, word in enumerate(common, 1)}
    rows = [([ids[w] for w in each if w in ids] + [0] * LENGTH)[:LENGTH] for each in words]
    return posts()._replace(X=np.array(rows))


def budgets(sets: int) -> list[dict[str, Any]]:
    """Accuracy / gap with no constraint, under the penalty alone, and corrected."""
    rows = []
    for name, load, epochs, options in [
        ("Adult", adult, (2, 4, 20), {}),
        ("ACS", acs, (10,), {}),
        ("Faces, convolutional", faces, (3, 10), {"module": convolutional, "cv": 0.25}),
        ("Posts, embedded", tokens, (4, 10), {"module": bag_of_words, "encoding": None}),
    ]:
        for max_epochs in epochs:
            found = []
            for seed in range(min(sets, 3)):
                train, test = split(load(), seed)
                model = partial(fit, train, seed, max_epochs=max_epochs, **options)
                both = before_and_after(model(), test.X)
                answers = model(fairness_weight=0).predict(test.X), *both.T.values[2:4].astype(int)
                found.append([figures(each, test) for each in answers])
            free, own, final = np.mean(found, axis=0)
            row = {"Data": name, "`max_epochs`": max_epochs, "Unconstrained": pair(free)}
            row |= {"Before the correction": pair(own), "After": pair(final)}
            rows.append(row | {"Closed by the penalty": f"{1 - own[1] / free[1]:.0%}"})
    return rows


def uncorrected(sets: int) -> list[dict[str, Any]]:
    """At a gap of 5, beside the default's line; and with a budget, a ratio and a confidence."""
    draws = {"Adult": partial(split, adult()), "ACS": partial(split, acs())}
    draws |= {name: worlds.WORLDS[name].draw for name in ("races", "races by sex")}
    hard = {"constraints": Parity("selection_rate", min_ratio=0.8), "selection_rate": 0.2}
    rows = []
    for name, draw in draws.items():
        found, certified = [], []
        for seed in range(sets):
            train, test = draw(seed)[:2]
            found.append([])
            for options in ({}, {"max_gap": 0.08}, {"correction": False}):
                start = time.perf_counter()
                model = fit(train, seed, **{"max_gap": 0.05} | options)
                taken = time.perf_counter() - start
                found[-1].append([*figures(model.predict(test.X), test), taken])
            models = (fit(train, seed, **hard, confidence=0.9, correction=c) for c in (True, False))
            certified.append([each.constraints_["holds"].all() for each in models])
        default, loose, own = np.mean(found, axis=0)
        row = {"Data": name, "Default": pair(default[:2]), "`correction=False`": pair(own[:2])}
        row |= {"Lead at a like gap": f"{own[0] - at_gap(own[1], default, loose):+.2f}"}
        row |= {"Time": f"{own[2] / default[2]:.1f}×"}
        rows.append(row | {"Certified": "{} and {}".format(*np.sum(certified, axis=0))})
    return rows


def words(sets: int) -> list[dict[str, Any]]:
    """The TF-IDF of 12,000 posts, beside logistic regression with a cross-validated penalty."""
    found: dict[str, list[Any]] = {}
    for seed in range(min(sets, 5)):
        parts = np.split(np.random.default_rng(seed).permutation(len(posts().y)), [12_000])
        encoder = TfidfVectorizer().fit(posts().X[parts[0]])
        train, test = (
            Data(encoder.transform(posts().X[rows]), posts().y[rows], posts().z[rows])
            for rows in parts
        )
        tuned = LogisticRegressionCV(alphas=np.logspace(-2, 1, 7), cv=3, scoring="neg_log_loss")
        linear = LogisticRegression(alpha=float(np.mean(tuned.fit(train.X, train.y).alpha_)))
        wrapped = partial(FairProjectionClassifier, linear, group_estimator=linear)
        for name, kind, free in [
            ("Default", DistanceCovarianceClassifier, None),
            ("`encoding=None`", partial(DistanceCovarianceClassifier, encoding=None), None),
            ("Logistic regression, projected", wrapped, tuned),
        ]:
            models = [kind(max_gap=gap, random_state=seed) for gap in (0.05, 0.08)]
            models += [] if free else [kind(fairness_weight=0, random_state=seed)]
            fitted = [each.fit(train.X, train.y, sensitive_features=train.z) for each in models]
            own = [figures(each.predict(test.X), test) for each in [*fitted, free][:3]]
            found.setdefault(name, []).append(own)
    means = {name: np.mean(each, axis=0) for name, each in found.items()}
    return [
        {"Model": name, "Unconstrained": pair(free), "`max_gap=0.05`": pair(tight)}
        | {"At a true gap of 5": at_gap(5, tight, loose)}
        for name, (tight, loose, free) in means.items()
    ]


PARTS = {each.__name__: each for each in (idle, budgets, uncorrected, words)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sets", type=int, default=10, help="the most training sets")
    options = parser.parse_args()
    one_thread()
    warnings.simplefilter("ignore")
    for name in options.only:
        show(PARTS[name](options.sets), ".1f")


if __name__ == "__main__":
    main()
