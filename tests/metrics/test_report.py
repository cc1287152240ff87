import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score

from skfairdc.metrics import delta_eo, group_report

RATES = {
    "selection_rate": selection_rate,
    "tpr": true_positive_rate,
    "fpr": false_positive_rate,
    "accuracy": accuracy_score,
}


def draw(n_rows, seed=0, lead=0.2):
    rng = np.random.default_rng(seed)
    groups = pd.DataFrame(
        {"sex": rng.choice(["m", "f"], n_rows), "band": rng.integers(3, size=n_rows)}
    )
    y = rng.integers(2, size=n_rows)
    decisions = rng.random(n_rows) < 0.2 + 0.4 * y + lead * (groups["sex"] == "m").to_numpy()
    return y, decisions.astype(int), groups


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("columns", "label"),
    [
        (["sex"], lambda name: (name, "(all)")),
        (["band"], lambda name: ("(all)", name)),
        (["sex", "band"], lambda name: name if isinstance(name, tuple) else (name, name)),
    ],
)
def test_it_equals_metric_frame(columns, label, weighted):
    y, decisions, groups = draw(600)
    weights = {"sample_weight": np.arange(600) % 4} if weighted else {}
    report = group_report(y, decisions, sensitive_features=groups, **weights)
    frame = MetricFrame(
        metrics=RATES,
        y_true=y,
        y_pred=decisions,
        sensitive_features=groups[columns],
        sample_params=dict.fromkeys(RATES, weights),
    )
    rows = [label(name) for name in [*frame.by_group.index, "(gap)", "(ratio)"]]
    assert_allclose(
        report.loc[rows, list(RATES)],
        np.vstack([frame.by_group, frame.difference(), frame.ratio()]),
    )
    assert report.loc[rows, "count"].sum() == (900 if weighted else 600)
    gap = delta_eo(y, decisions, sensitive_features=groups[columns], agg="max", **weights)
    assert report.loc[[label("(gap)")], "delta_eo"].item() == pytest.approx(gap)


@pytest.mark.parametrize("lead", [0, 0.2])
def test_the_intervals_cover_the_truth(lead):
    truths = [
        ("m", "tpr", 0.6 + lead),
        ("(gap)", "selection_rate", lead),
        ("(ratio)", "selection_rate", 0.4 / (0.4 + lead)),
    ]
    covered = np.zeros(3)
    for seed in range(300):
        y, decisions, groups = draw(400, seed, lead)
        report = group_report(y, decisions, sensitive_features=groups["sex"], random_state=seed)
        covered += [
            report.loc[row, f"{rate}_low"] <= truth <= report.loc[row, f"{rate}_high"]
            for row, rate, truth in truths
        ]
    assert_allclose(covered / 300, 0.95, atol=0.035)


def test_large_weights_do_not_narrow_an_interval():
    y, decisions, groups = draw(200)
    plain, heavy = (
        group_report(y, decisions, sensitive_features=groups["sex"], sample_weight=weights).drop(
            columns="count"
        )
        for weights in (None, np.full(200, 1024))
    )
    pd.testing.assert_frame_equal(plain, heavy)


def test_small_groups_empty_cells_and_several_classes():
    y, decisions = ["a"] * 20 + ["b"] * 20 + ["c"] * 3, ["a"] * 10 + ["c"] * 30 + ["b", "c", "a"]
    report = group_report(
        y, decisions, sensitive_features=["big"] * 40 + ["<b>x</b>"] * 3, pos_label="a"
    )
    assert report["small"][:2].tolist() == [True, False]
    assert_allclose(report[list(RATES)][:2], [[1 / 3, np.nan, 1 / 3, 1 / 3], [0.25, 0.5, 0, 0.25]])
    assert np.isnan(report.loc["(gap)", "tpr"])
    assert 0 == report.loc["big", "fpr_low"] < report.loc["big", "fpr_high"]
    assert "&lt;b&gt;x&lt;/b&gt;" in report.to_html()
    with pytest.raises(ValueError, match="Set pos_label"):
        group_report(y, decisions, sensitive_features=[0, 1] * 21 + [0])


def test_quintiles_are_in_order():
    y, decisions, _ = draw(100)
    report = group_report(y, decisions, sensitive_features=np.arange(100)[::-1] * 2.5 - 60.25)
    assert [name.split(",")[0] for name in report.index[:5]] == [
        "(-inf",
        "(-12.75",
        "(37.25",
        "(87.25",
        "(137.2",
    ]
