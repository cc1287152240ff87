"""The manual's pictures, other than figure.py's. A task page's is of the model that it fits.

Writes them in docs/images. Name some, as in ``python benchmarks/pictures.py gap``, for only those.
"""

import runpy
import sys
import warnings
from functools import cache, partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from torch import nn

from skfairdc import DistanceCovarianceClassifier, FairProjectionClassifier
from skfairdc.audit import check_batch
from skfairdc.constraints import Parity
from skfairdc.datasets import load_adult
from skfairdc.metrics import GroupChangesDisplay, group_report

ROOT = Path(__file__).parents[1]
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#777777"
WIDTH = 8  # inches: about the manual's column, so that the labels keep their size


@cache
def by_sex() -> list[Any]:
    adult = load_adult()
    return train_test_split(adult.data, adult.target, adult.sensitive_features, random_state=0)


def panels(count: int, height: float, **options: Any) -> tuple[Figure, Any]:
    return plt.subplots(1, count, figsize=(WIDTH, height), layout="constrained", **options)


def draw_rates(ax: Any, y: Any, decisions: Any, groups: Any, name: str) -> None:
    """Each group's selection rate as a bar, with its 95% interval."""
    report = group_report(y, decisions, sensitive_features=groups).dropna(subset="count")
    rates = report["selection_rate"]
    errors = report[["selection_rate_low", "selection_rate_high"]].sub(rates, axis=0).abs()
    bars = ax.bar(report.index, rates, 0.6, yerr=errors.T, color=[ORANGE, BLUE], capsize=4)
    ax.bar_label(bars, [f"{rate:.1%}" for rate in rates], padding=2)
    ax.set_title(f"{name}\naccuracy {np.mean(decisions == y):.1%}", fontsize="medium")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.margins(y=0.15)


def gap() -> Figure:
    X, X_test, y, y_test, sex, sex_test = by_sex()
    free = DistanceCovarianceClassifier(fairness_weight=0, random_state=0).fit(X, y)
    model = DistanceCovarianceClassifier(max_gap=0.02, random_state=0)
    model.fit(X, y, sensitive_features=sex)
    figure, (left, right) = panels(2, 3, sharey=True)
    draw_rates(left, y_test, free.predict(X_test), sex_test, "No constraint")
    draw_rates(right, y_test, model.predict(X_test), sex_test, "max_gap=0.02")
    left.set_ylabel("Test rows selected")
    return figure


def changes() -> Figure:
    adult = load_adult()
    table = adult.frame.drop(columns="income")
    table["race"] = table["race"].eq("White").map({True: "White", False: "Non-white"})
    X, X_test, y, y_test = train_test_split(table, adult.target, random_state=0)
    rules = [Parity("selection_rate", by=column, min_ratio=0.8) for column in ("sex", "race")]
    model = DistanceCovarianceClassifier(
        constraints=rules, selection_rate=0.2, confidence=0.9, random_state=0
    ).fit(X, y, sensitive_features=["sex", "race"])
    inputs = X_test.drop(columns=["sex", "race"])
    plain = DistanceCovarianceClassifier(constraints=[], selection_rate=0.2, random_state=0)
    figure, axes = panels(3, 3.4, sharey=True, width_ratios=[1.3, 1, 1])
    GroupChangesDisplay.from_predictions(
        y_test,
        model.predict(inputs),
        baseline=plain.fit(X[inputs.columns], y).predict(inputs),
        sensitive_features=X_test[["sex", "race"]],
        rates=["selection_rate", "accuracy"],
        ax=axes,
    )
    return figure


def scores() -> Figure:
    X, X_test, y, _, sex, sex_test = by_sex()
    models = {
        "No constraint": ({"fairness_weight": 0}, GREY),
        '"demographic_parity"': ({"max_gap": 0.03}, ORANGE),
        '"score_parity"': ({"constraints": "score_parity", "max_gap": 0.03}, BLUE),
    }
    figure, ax = panels(1, 3.3)
    shares, is_man = np.linspace(0, 1, 201), np.asarray(sex_test == "Male")
    for name, (parameters, colour) in models.items():
        model = DistanceCovarianceClassifier(random_state=0, **parameters)
        score = model.fit(X, y, sensitive_features=sex).predict_proba(X_test)[:, 1]
        selected = score[:, None] > np.quantile(score, 1 - shares)
        gaps = 100 * np.abs(selected[is_man].mean(0) - selected[~is_man].mean(0))
        ax.plot(shares, gaps, color=colour, label=name)
    ax.axhline(3, color="black", linestyle="--", linewidth=0.8, label="max_gap=0.03")
    ax.set(xlabel="Share of test rows selected, from the top score down", xlim=(0, 1), ylim=0)
    ax.set_ylabel("Gap between the sexes (points)")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def own_model() -> Figure:
    X, X_test, y, y_test, sex, sex_test = by_sex()
    X_old, X_new, y_old, y_new, _, sex_new = train_test_split(X, y, sex, random_state=0)
    boosting = HistGradientBoostingClassifier(max_iter=50, random_state=0).fit(X_old, y_old)
    model = FairProjectionClassifier(FrozenEstimator(boosting), max_gap=0.02, random_state=0)
    figure, axes = panels(3, 3, sharey=True)
    draw_rates(axes[0], y_test, boosting.predict(X_test), sex_test, "Your model")
    model.fit(X_new, y_new, sensitive_features=sex_new)
    draw_rates(axes[1], y_test, model.predict(X_test), sex_test, "Corrected, group inferred")
    model.set_params(correction="known").fit(X_new, y_new, sensitive_features=sex_new)
    decisions = model.predict(X_test, sensitive_features=sex_test)
    draw_rates(axes[2], y_test, decisions, sex_test, "Corrected, group known")
    axes[0].set_ylabel("Test rows selected")
    return figure


def simulate(n: int, bias: float, rng: np.random.Generator) -> tuple[Any, Any, Any]:
    y = np.arange(n) % 2
    is_red = np.arange(n) / n < np.where(y, bias, 1 - bias)
    pixels = rng.normal(110, 40, size=(n, 12, 12, 3))
    pixels[y == 1, 4:8, 4:8] += 22
    pixels[is_red, :, :, 0] += 50
    return pixels.clip(0, 255).astype(np.uint8), y, np.where(is_red, "red", "grey")


def network() -> nn.Module:
    return nn.Sequential(nn.Conv2d(3, 8, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(72, 2))


def images() -> Figure:
    rng = np.random.default_rng(0)
    X, y, tint = simulate(4000, 0.9, rng)
    X_val, y_val, tint_val = simulate(4000, 0.5, rng)
    X_test, y_test, tint_test = simulate(4000, 0.5, rng)
    model = DistanceCovarianceClassifier(module=network, max_epochs=10, random_state=0)
    model.fit(
        X, y, sensitive_features=tint, X_val=X_val, y_val=y_val, sensitive_features_val=tint_val
    )
    fair = model.predict(X_test)
    free = model.set_params(fairness_weight=0).fit(X, y).predict(X_test)

    figure, (samples, left, right) = panels(3, 3)
    kinds = [
        [X_test[(tint_test == name) & (y_test == label)] for label in (0, 1)]
        for name in ("grey", "red")
    ]
    margin = {"pad_width": [(1, 1), (1, 1), (0, 0)], "constant_values": 255}
    rows = [
        np.hstack([np.pad(each.mean(0).astype(np.uint8), **margin) for each in row])
        for row in kinds
    ]
    samples.imshow(np.vstack(rows))
    samples.set_xticks([6.5, 20.5], ["no square", "square"])
    samples.set_yticks([6.5, 20.5], ["grey", "red"])
    samples.set_title("The average image\nof each kind", fontsize="medium")
    samples.spines[:].set_visible(False)
    right.sharey(left)
    draw_rates(left, y_test, free, tint_test, "No constraint")
    draw_rates(right, y_test, fair, tint_test, "max_gap=0.02")
    left.set_ylabel('Test images called "square"')
    return figure


def monitor() -> Figure:
    adult = load_adult()
    table = adult.frame.drop(columns=["income", "race"])
    X, X_later, y, _ = train_test_split(table, adult.target, random_state=0)
    rule = Parity("selection_rate", by="sex", min_ratio=0.8)
    model = DistanceCovarianceClassifier(constraints=rule, selection_rate=0.2, random_state=0)
    model.fit(X, y, sensitive_features="sex")
    batches = {
        "All later rows": X_later,
        "Aged 30 to 49": X_later.query("30 <= age < 50"),
        "Aged under 30": X_later.query("age < 30"),
        "Married": X_later.query("relationship in ['Husband', 'Wife']"),
    }
    checks = {name: check_batch(model, rows, reference=X) for name, rows in batches.items()}
    table = pd.concat({name: check.constraints for name, check in checks.items()}).droplevel(1)

    figure, (left, right) = panels(2, 2.9, width_ratios=[1.7, 1])
    for place, (_, row) in enumerate(table.iterrows()):
        colour = {"holds": GREEN, "broken": ORANGE}.get(row["verdict"], GREY)
        left.hlines(place, row["low"], row["high"], color=colour)
        left.scatter(row["measured"], place, color=colour)
        label = left.text(row["measured"], place - 0.2, row["verdict"], color=colour, ha="center")
        label.set_bbox({"color": "white", "pad": 0})
    left.axvline(0.8, color="black", linestyle="--", linewidth=0.8, zorder=0)
    left.set_yticks(range(len(table)), table.index)
    left.set(xlim=(0.2, 1.05), ylim=(len(table) - 0.5, -0.7))
    left.set_xlabel("Ratio of the sexes' selection rates")
    left.set_title("The four-fifths rule in four batches", fontsize="medium")
    drift = checks["Married"].drift["stability_index"].head(6)[::-1]
    right.barh(drift.index, drift, color=BLUE)
    right.set_xlabel("Stability index")
    right.set_title('Drift in "Married"', fontsize="medium")
    return figure


def example(name: str) -> Figure:
    """What a script of the gallery draws."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*non-interactive")
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    return plt.gcf()


PICTURES = {
    **{each.__name__: each for each in (gap, changes, scores, own_model, images, monitor)},
    "comparison": partial(example, "compare"),
    "groups": partial(example, "groups"),
    "tickets": partial(example, "tickets"),
}

if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    for name in sys.argv[1:] or PICTURES:
        path = ROOT / "docs" / "images" / f"{name}.png"
        PICTURES[name]().savefig(path, dpi=120)
        Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
