"""Pictures of the rates in each group, and of their changes."""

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
        groups, rates = _groups_and_rates(self.report)
        self.ax_ = _panels(ax, len(rates), groups)
        for panel, rate in zip(self.ax_, rates, strict=True):
            _draw_intervals(panel, groups, rate, f"{_TITLES.get(rate, rate)} (%)")
        self.figure_ = self.ax_[0].figure
        return self


class GroupChangesDisplay:
    """Who gained and lost against a baseline, and the change in each rate, with its interval.

    Bars are shares of the group, and carry the counts. Small groups have hollow markers.

    Parameters
    ----------
    report : DataFrame
        From :func:`group_report` with a ``baseline``.

    Attributes
    ----------
    ax_ : matplotlib axes, one for the counts and then one for each rate of the report
    figure_ : matplotlib Figure
    """

    def __init__(self, report: pd.DataFrame) -> None:
        self.report = report

    @classmethod
    def from_predictions(
        cls, y_true: Any, y_pred: Any, *, baseline: Any, ax: Any = None, **options: Any
    ) -> Self:
        """Draw what :func:`group_report` gives for these arguments."""
        return cls(group_report(y_true, y_pred, baseline=baseline, **options)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        if "gained" not in self.report:
            raise ValueError("The report has no changes. Give group_report a baseline.")
        groups, rates = _groups_and_rates(self.report)
        self.ax_ = _panels(ax, 1 + len(rates), groups)
        _draw_counts(self.ax_[0], groups)
        for panel, rate in zip(self.ax_[1:], rates, strict=True):
            panel.axvline(0, color="black", linewidth=0.8)
            title = f"{_TITLES.get(rate, rate)}\n(change in points)"
            _draw_intervals(panel, groups, f"{rate}_change", title)
        self.figure_ = self.ax_[0].figure
        return self


def _groups_and_rates(report: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    # The rates come first, then ΔEO, and then any changes.
    names = report.loc[:, :"delta_eo"].columns if "delta_eo" in report else report.columns
    return report[report["count"].notna()], [name for name in names if f"{name}_low" in names]


def _panels(ax: Any, count: int, groups: pd.DataFrame) -> np.ndarray:
    """Side by side, with a line for each group."""
    size = 2.2 * (count + 1), 1.3 + 0.28 * len(groups)
    panels = np.atleast_1d(axes(ax, count, size, sharey=True))
    for panel in panels:
        panel.set_ylim(len(groups) - 0.5, -0.5)
        panel.grid(alpha=0.3)
        in_percent(panel.xaxis)
    labels = [f"{_name(group)} (n = {size:,.0f})" for group, size in groups["count"].items()]
    panels[0].set_yticks(range(len(groups)), labels)
    as_typed(panels[0].get_yticklabels())
    return panels


def _draw_intervals(panel: Any, groups: pd.DataFrame, column: str, title: str) -> None:
    colour, places = style(0)["color"], np.arange(len(groups))
    panel.hlines(places, groups[f"{column}_low"], groups[f"{column}_high"], color=colour)
    faces = np.where(groups["small"].to_numpy(bool), "white", colour)
    panel.scatter(groups[column], places, facecolors=faces, edgecolors=colour, zorder=3)
    as_typed([panel.set_xlabel(title)])


def _draw_counts(panel: Any, groups: pd.DataFrame) -> None:
    shares = groups[["gained", "lost"]].div(groups["count"], axis=0)
    for number, (column, sign) in enumerate([("gained", 1), ("lost", -1)]):
        bars = panel.barh(range(len(groups)), sign * shares[column], color=style(number)["color"])
        counts = [f"{count:,.0f}" if count else "" for count in groups[column]]
        panel.bar_label(bars, counts, padding=2, fontsize="small")
    reach = 1.6 * (shares.max(axis=None) or 0.01)  # with room for the counts
    panel.axvline(0, color="black", linewidth=0.8)
    panel.set(xlim=(-reach, reach), xlabel="Lost | gained\n(% of the group)", axisbelow=True)


def _name(group: Any) -> str:
    parts = group if isinstance(group, tuple) else (group,)
    return " × ".join(str(part) for part in parts if part != ALL)
