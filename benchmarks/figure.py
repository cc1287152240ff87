"""The distance-covariance paper's Figure 1, and its picture of the gaps against λ.

Writes headline.png, tradeoffs.png and weights.png in docs/images, and prints their table.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import peers
from common import GAPS, Data, acs, adult, boosting, one_thread, show, split
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

import skfairdc
from skfairdc.model_selection import TradeoffDisplay

IMAGES = Path(__file__).parents[1] / "docs" / "images"
TABLES = {"Adult": adult, "ACS": acs}
NAMES = dict(zip(GAPS, ("delta_dp", "delta_eo"), strict=True))
SEEDS = range(3)
MAX_GAPS = [0.01, 0.03, 0.06, 0.1]
PAPER = {
    "hidden_layer_sizes": (200, 200, 20),
    "optimizer": "sgd",
    "lr_schedule": "step",
    "max_epochs": 40,
    "batch_size": 256,
    "dual_step": 10,
}


def network(kind: Callable[..., Any], parameter: str, **fixed: Any) -> Callable[..., peers.Predict]:
    def fit(train: Data, constraints: str, seed: int, value: float) -> peers.Predict:
        model = kind(constraints=constraints, random_state=seed, **{parameter: value}, **fixed)
        model.fit(train.X, train.y, sensitive_features=train.z)
        return lambda test: model.predict(test.X)

    return fit


def projection(train: Data, constraints: str, seed: int, value: float) -> peers.Predict:
    kind = partial(skfairdc.FairProjectionClassifier, boosting(train.X, seed))
    return network(kind, "max_gap")(train, constraints, seed, value)


def representation(method: str, train: Data, _: str, seed: int, value: float) -> peers.Predict:
    encoder = skfairdc.FairRepresentation(method=method, fairness_weight=value, random_state=seed)
    classifier = skfairdc.FairNetClassifier(fairness_weight=0, random_state=seed)
    model = Pipeline([("encode", encoder), ("classify", classifier)])
    model.fit(train.X, train.y, encode__sensitive_features=train.z)
    return lambda test: model.predict(test.X)


def penalised(penalty: str) -> Callable[..., peers.Predict]:
    return network(skfairdc.FairNetClassifier, "fairness_weight", penalty=penalty)


# Each method's way to fit, its sweep, and whether it can aim at either criterion.
METHODS = {
    "Default": (network(skfairdc.DistanceCovarianceClassifier, "max_gap"), MAX_GAPS, True),
    "Ticket": (network(skfairdc.FairScratchTicketClassifier, "max_gap"), MAX_GAPS, True),
    "FairProjection": (projection, MAX_GAPS, True),
    "ExponentiatedGradient": (peers.reduction, [0.01, 0.05], True),
    "OxonFair": (peers.oxonfair, MAX_GAPS, True),
    "ThresholdOptimizer*": (peers.thresholds, [0.01], True),
    "The paper's recipe": (
        network(skfairdc.DistanceCovarianceClassifier, "fairness_weight", **PAPER),
        [1, 4, 15],
        False,
    ),
    "Distance covariance": (penalised("distance_covariance"), [0, 1, 3, 10, 30, 100], True),
    "Fair Mixup": (penalised("mixup"), [0.1, 0.3, 0.5, 1, 2, 5], True),
    "HGR": (penalised("hgr"), [0.3, 1, 3, 6, 10, 20], True),
    "FERMI": (penalised("fermi"), [1, 3, 10, 30, 100], True),
    "FSCL": (penalised("fscl"), [0.03, 0.1, 0.3, 1, 3], False),
    "FairDisCo": (partial(representation, "fairdisco"), [300, 1000, 3000, 10_000], False),
    "Dist-Fair": (partial(representation, "dist_fair"), [30, 100, 300], False),
}
WITH_A_GAP = 6  # the first methods are given a gap, and the rest a weight


def measure(table: str, method: str, constraints: str, value: float, seed: int) -> dict[str, Any]:
    one_thread()
    train, test = split(TABLES[table](), seed)
    with warnings.catch_warnings(action="ignore"):
        decisions = METHODS[method][0](train, constraints, seed, value)(test)
    row = {"table": table, "method": method, "constraints": constraints, "value": value}
    gaps = {
        NAMES[key]: gap(test.y, decisions, sensitive_features=test.z) for key, gap in GAPS.items()
    }
    return row | gaps | {"accuracy": np.mean(decisions == test.y)}


def curve(means: pd.DataFrame, table: str, method: str, constraints: str) -> pd.DataFrame:
    return means.loc[table, method, constraints if METHODS[method][2] else "demographic_parity"]


def draw_tradeoffs(means: pd.DataFrame) -> None:
    figure = plt.figure(figsize=(16, 8), layout="constrained")
    methods = list(METHODS)
    parts = {
        "Asked for a gap": methods[:WITH_A_GAP],
        "Given a weight, with no correction (beside the default)": methods[:1]
        + methods[WITH_A_GAP:],
    }
    for part, (title, shown) in zip(figure.subfigures(2), parts.items(), strict=True):
        part.suptitle(title, fontweight="bold")
        for ax, (table, constraints) in zip(
            part.subplots(1, 4), product(TABLES, GAPS), strict=True
        ):
            gap = NAMES[constraints]
            for method in shown:
                points = curve(means, table, method, constraints)
                TradeoffDisplay(points[gap], points["accuracy"], gap_name=gap).plot(ax, method)
            ax.set_title(table)
            best = ax.dataLim.y1  # models that have all but collapsed would squeeze the rest
            ax.set_ylim(max(ax.get_ylim()[0], best - 0.05), best + 0.0015)
            if (table, gap) != ("ACS", "delta_eo"):
                ax.get_legend().remove()
    figure.savefig(IMAGES / "tradeoffs.png", dpi=90)


def draw_headline(means: pd.DataFrame) -> None:
    """Parity, for the default and the peers that also predict without the attribute."""
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
    for ax, table in zip(axes, TABLES, strict=True):
        for method in ("Default", "ExponentiatedGradient", "OxonFair"):
            points = curve(means, table, method, "demographic_parity")
            display = TradeoffDisplay(points["delta_dp"], points["accuracy"], gap_name="delta_dp")
            display.plot(ax, method.replace("Default", "skfairdc"))
        ax.set_title(table)
    axes[0].get_legend().remove()
    figure.savefig(IMAGES / "headline.png", dpi=100)


def draw_weights(means: pd.DataFrame) -> None:
    plt.style.use("tableau-colorblind10")
    figure, axes = plt.subplots(2, 2, figsize=(8, 5), layout="constrained", sharex=True)
    for (top, bottom), table in zip(axes.T, TABLES, strict=True):
        points = 100 * curve(means, table, "Distance covariance", "demographic_parity")
        top.plot(points["accuracy"], "k-o")
        top.set(title=table, ylabel="Accuracy (%)")
        bottom.plot(points["delta_dp"], "-s", label="ΔDP")
        bottom.plot(points["delta_eo"], "--^", label="ΔEO")
        bottom.set_xscale("symlog", linthresh=1, linscale=0.5)
        bottom.set_xticks(points.index, [f"{weight:g}" for weight in points.index])
        bottom.set(xlabel="λ of the parity penalty", ylabel="Gap (points)", ylim=(0, None))
        bottom.legend()
    figure.savefig(IMAGES / "weights.png", dpi=100)


def best_under(means: pd.DataFrame) -> list[dict[str, str]]:
    """For each method, its most accurate point with at most half the unconstrained gap, if any."""
    rows = []
    for method in METHODS:
        row = {"Method": method}
        for table, constraints in product(TABLES, GAPS):
            gap, points = NAMES[constraints], curve(means, table, method, constraints)
            free = curve(means, table, "Distance covariance", constraints).loc[0, gap]
            halved = points[points[gap] <= free / 2]
            best = points.loc[halved["accuracy"].idxmax() if len(halved) else points[gap].idxmin()]
            text = f"{100 * best['accuracy']:.1f} / {100 * best[gap]:.1f}"
            row[f"{table} Δ{gap[-2:].upper()} ≤ {50 * free:.1f}"] = (
                text if len(halved) else f"({text})"
            )
        rows.append(row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=-1)
    jobs = [
        delayed(measure)(table, method, constraints, value, seed)
        for method, (_, values, aims) in METHODS.items()
        for table, constraints, value, seed in product(
            TABLES, list(GAPS)[: 1 + aims], values, SEEDS
        )
    ]
    results = pd.DataFrame(Parallel(parser.parse_args().jobs)(jobs))
    means = results.groupby(["table", "method", "constraints", "value"]).mean()
    draw_headline(means)
    draw_tradeoffs(means)
    draw_weights(means)
    show(best_under(means))


if __name__ == "__main__":
    main()
