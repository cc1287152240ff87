"""A picture of the rates in each group."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skfairdc._plotting import as_typed, axes, in_percent, style
from skfairdc.metrics._report import ALL, group_report

_TITLES = {
    "selection_rate": "Selection rate",
    "tpr": "True-positive rate",
    "fpr": "False-positive rate",
    "fnr": "False-negative rate",
    "precision": "Precision",
    "accuracy": "Accuracy",
}


class GroupRatesDisplay:
    """Each group's rates, with their intervals. Small groups have hollow markers.

    Parameters
    ----------
    report : DataFrame
        From :func:`group_report`.

    Attributes
    ----------
    ax_ : matplotlib axes, one for each rate of the report
    figure_ : matplotlib Figure
    """

    def __init__(self, report: pd.DataFrame) -> None:
        self.report = report

    @classmethod
    def from_predictions(cls, y_true: Any, y_pred: Any, *, ax: Any = None, **options: Any) -> Self:
        """Draw what :func:`group_report` gives for these arguments."""
        return cls(group_report(y_true, y_pred, **options)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        groups = self.report[self.report["count"].notna()]
        small, places = groups["small"].to_numpy(bool), np.arange(len(groups))
        rates = [name for name in groups if f"{name}_low" in groups and name != "delta_eo"]
        size = 2.2 * (len(rates) + 1), 1.3 + 0.28 * len(groups)
        self.ax_ = np.atleast_1d(axes(ax, len(rates), size, sharey=True))
        for panel, rate in zip(self.ax_, rates, strict=True):
            title = _TITLES.get(rate, rate)
            colour = style(0)["color"]
            panel.hlines(places, groups[f"{rate}_low"], groups[f"{rate}_high"], color=colour)
            faces = np.where(small, "white", colour)
            panel.scatter(groups[rate], places, facecolors=faces, edgecolors=colour, zorder=3)
            panel.set(xlabel=f"{title} (%)", ylim=(len(groups) - 0.5, -0.5))
            panel.grid(alpha=0.3)
            in_percent(panel.xaxis)
        labels = [f"{_name(group)} (n = {count:,.0f})" for group, count in groups["count"].items()]
        self.ax_[0].set_yticks(places, labels)
        as_typed(self.ax_[0].get_yticklabels())
        self.figure_ = self.ax_[0].figure
        return self


def _name(group: Any) -> str:
    parts = group if isinstance(group, tuple) else (group,)
    return " × ".join(str(part) for part in parts if part != ALL)
