import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import binom

from skfairdc.metrics import GroupChangesDisplay, GroupRatesDisplay, group_report

Y = ["yes", "yes", "no", "no", "yes", "no"]
NOW = ["yes", "yes", "yes", "no", "no", "no"]
BEFORE = ["no", "yes", "no", "no", "yes", "no"]
GIVEN = {"sensitive_features": ["$a$"] * 4 + ["b"] * 2, "pos_label": "yes"}


def test_gains_and_losses_are_counted_by_weight():
    report = group_report(Y, NOW, baseline=BEFORE, sample_weight=[3, 1, 0, 1, 2, 1], **GIVEN)
    assert report[["gained", "lost"]][:2].to_numpy().tolist() == [[3, 0], [0, 2]]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_change_is_the_difference_of_two_reports(n_classes):
    y, now, before, *columns = np.random.default_rng(0).integers(n_classes, size=(5, 2000))
    rates = ["selection_rate", "tpr", "precision", "accuracy"]
    given = {"sensitive_features": np.column_stack(columns), "pos_label": 1, "rates": rates}
    report = group_report(y, now, baseline=before, **given)
    expected = group_report(y, now, **given)[rates] - group_report(y, before, **given)[rates]
    assert_allclose(report[[f"{rate}_change" for rate in rates]], expected, atol=1e-12)
    net = (report["gained"] - report["lost"]) / report["count"]
    assert_allclose(net.dropna(), report["selection_rate_change"][net.notna()], atol=1e-12)


def test_intervals_cover_the_change_and_are_narrow_for_like_decisions():
    z, scores = np.arange(200_000) % 200, np.random.random(200_000)  # noqa: NPY002
    now, before = (scores > 0.02) & (scores < 0.55), scores < 0.5
    report = group_report(before, now, baseline=before, sensitive_features=z.astype(str))[:-2]
    low, high = report["selection_rate_change_low"], report["selection_rate_change_high"]
    assert ((low > 0.03) | (high < 0.03)).sum() <= binom.ppf(0.999, 200, 0.05)
    assert (high - low).mean() == pytest.approx(2 * 1.96 * (0.07 / 1000) ** 0.5, rel=0.1)


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        (BEFORE[:5], "baseline has 5 rows"),
        ([0.2] * 6, "baseline holds fractions"),
        ([0, 1] * 3, "and baseline has"),
        (pd.Series(BEFORE)[::-1], "baseline has the index"),
    ],
)
def test_a_baseline_that_does_not_match_is_refused(baseline, message):
    with pytest.raises(ValueError, match=message):
        group_report(pd.Series(Y), NOW, baseline=baseline, **GIVEN)


def test_the_display_draws_the_reports_numbers():
    axes, given = Figure().subplots(1, 2), GIVEN | {"rates": "selection_rate"}
    display = GroupChangesDisplay.from_predictions(Y, NOW, baseline=BEFORE, ax=axes, **given)
    assert [bar.get_width() for bar in axes[0].patches] == [0.5, 0, 0, -0.5]
    assert axes[1].collections[-1].get_offsets().tolist() == [[0.5, 0], [-0.5, 1]]
    assert not axes[0].get_yticklabels()[0].get_parse_math()
    assert len(GroupRatesDisplay(display.report).plot(Figure().subplots()).ax_) == 1
    with pytest.raises(ValueError, match="baseline"):
        GroupChangesDisplay(group_report(Y, NOW, **GIVEN)).plot()
