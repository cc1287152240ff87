import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skfairdc import DistanceCovarianceClassifier
from skfairdc.metrics import GroupRatesDisplay
from skfairdc.model_selection import FairnessPath, HistoryDisplay, TradeoffDisplay

AWKWARD = ["$x_$", "_hidden", "<b>x</b>"]


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def legend(display):
    display.figure_.canvas.draw()  # which would fail on the mathematics "x_"
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_the_front_holds_the_points_that_no_other_beats():
    gaps, scores = [0.1, 0.02, 0.05, 0.02, np.nan, 0.2], [0.87, 0.84, 0.83, 0.85, 0.99, 0.87]
    display = TradeoffDisplay(gaps, scores).plot()
    assert display.front_.tolist() == [3, 0]
    assert_allclose(display.ax_.lines[-1].get_xydata(), [[0.02, 0.85], [0.1, 0.87]])


def test_a_comparison_shows_each_name_as_typed_and_no_failure():
    columns = {"accuracy": [0.8, 0.9, 0.7, np.nan], "delta_eo": [0.1, 0.2, 0.3, np.nan]}
    table = pd.DataFrame(columns, index=[*AWKWARD, "failed"])
    table = table.assign(
        accuracy_std=0.01, delta_eo_std=0.02, needs_attribute=[False, False, True, False]
    )
    display = TradeoffDisplay.from_comparison(table, gap="delta_eo")
    assert legend(display) == ["$x_$", "_hidden", "<b>x</b> (needs the attribute)", "Pareto front"]
    assert display.ax_.get_xlabel() == "ΔEO (points)"
    assert len({bars.lines[0].get_marker() for bars in display.ax_.containers}) == 3


def test_a_path_and_a_search_share_axes():
    table = pd.DataFrame(
        {"max_gap": [0.1], "accuracy": [0.8], "gap": [0.1], "gap_low": [0.07], "gap_high": [0.11]}
    )
    first = TradeoffDisplay.from_path(FairnessPath([], table), name="path")
    assert_allclose(
        first.ax_.containers[0].lines[2][0].get_segments(), [[[0.07, 0.8], [0.11, 0.8]]]
    )
    results = {
        "params": [{"net__max_gap": 0.2}],
        "mean_test_dp": [-0.2],
        "mean_test_acc": [0.9],
        "std_test_dp": [0.01],
        "std_test_acc": [0.01],
    }
    second = TradeoffDisplay.from_cv_results(results, gap="dp", score="acc", ax=first.ax_)
    assert second.gaps.tolist() == [0.2]
    assert legend(second) == ["path", "max_gap=0.2", "Pareto front"]
    assert second.ax_.get_xlim()[1] > 0.2


def test_group_rates(few):
    groups = np.array(AWKWARD)[np.where(np.arange(300) < 10, 0, 1 + few.z)]
    display = GroupRatesDisplay.from_predictions(few.y, 1 - few.z, sensitive_features=groups)
    display.figure_.canvas.draw()
    assert display.ax_[0].get_yticklabels()[0].get_text() == "$x_$ (n = 10)"
    points = display.ax_[0].collections[1]
    assert points.get_offsets()[1:, 0].tolist() == [0, 1]
    assert (points.get_facecolors() == 1).all(1).tolist() == [True, False, False]


@pytest.mark.parametrize("weight", [0, 2])
def test_history(few, weight):
    model = DistanceCovarianceClassifier(fairness_weight=weight, dual_step=weight, max_epochs=3)
    model.fit(few.X, few.y, sensitive_features=few.z)
    loss, penalty, multiplier = HistoryDisplay.from_estimator(model).ax_
    assert loss.lines[0].get_ydata().tolist() == model.history_[:, "train_loss"]
    assert len(penalty.lines) == (weight > 0)
    assert multiplier.lines[0].get_ydata().tolist() == model.history_[:, "fairness_weight"]


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib", None)
        patch.setitem(sys.modules, "matplotlib.pyplot", None)
        with pytest.raises(ImportError, match='"plot"'):
            TradeoffDisplay([0.1], [0.8]).plot()


def test_on_the_front_of_ratios_greater_is_fairer():
    columns = {"min_ratio": [0.5, 0.7, 0.9], "accuracy": [0.9, 0.8, 0.85], "gap": 0.1}
    table = pd.DataFrame(columns).assign(ratio=[0.5, 0.7, 0.9], ratio_low=0.4, ratio_high=0.95)
    display = TradeoffDisplay.from_path(FairnessPath([], table))
    assert (display.front_.tolist(), display.ax_.get_xlabel()) == ([2, 0], "Ratio (points)")


@pytest.mark.parametrize(
    ("rates", "labels"),
    [
        ("precision", ["Precision (%)"]),
        (["fnr", "accuracy"], ["False-negative rate (%)", "Accuracy (%)"]),
    ],
)
def test_each_rate_of_a_report_gets_a_panel(few, rates, labels):
    decisions = (few.X["skill"] > 0).astype(int)
    display = GroupRatesDisplay.from_predictions(
        few.y, decisions, sensitive_features=few.z, rates=rates
    )
    assert [panel.get_xlabel() for panel in display.ax_] == labels
