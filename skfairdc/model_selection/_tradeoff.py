"""A picture of accuracy against a gap."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from skfairdc._plotting import as_typed, axes, in_percent, style
from skfairdc.model_selection._path import FairnessPath
from skfairdc.model_selection._refit import mean_scores

_LABELS = {
    "delta_dp": "ΔDP",
    "delta_eo": "ΔEO",
    "accuracy": "Accuracy",
    "r2": "R²",
    "gap": "Gap",
    "ratio": "Ratio",
}
_MOST_NAMED = 16  # points that get an entry each in the legend
_SERIES = "skfairdc series"


class TradeoffDisplay:
    """Models as points of score against gap, with error bars and their Pareto front.

    Parameters
    ----------
    gaps, scores : array of shape (n,)
        Fractions. A point with a NaN is left out.
    gap_errors, score_errors : array of shape (n,) or (2, n), default=None
        The lengths of the bars.
    names : list of str, default=None
        One for each point. Without them the points are one series.
    gap_name, score_name : str
        A ``gap_name`` of "ratio" says that greater is fairer.

    Attributes
    ----------
    front_ : array of int
        The points that no other beats on both counts, from the fairest on.
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        gaps: Any,
        scores: Any,
        *,
        gap_errors: Any = None,
        score_errors: Any = None,
        names: Sequence[str] | None = None,
        gap_name: str = "gap",
        score_name: str = "accuracy",
    ) -> None:
        self.gaps, self.scores = np.asarray(gaps, float), np.asarray(scores, float)
        self.gap_errors, self.score_errors, self.names = gap_errors, score_errors, names
        self.gap_name, self.score_name = gap_name, score_name

    @classmethod
    def from_path(cls, path: FairnessPath, *, ax: Any = None, name: str | None = None) -> Self:
        """Draw a :func:`fairness_path`, by its gap or ratio. The bars are their 95% intervals."""
        table, (varied, score) = path.table, path.table.columns[:2]
        by_preference = ["ratio"] if varied == "min_ratio" else ["gap", "ratio", "bound"]
        gap = next((each for each in by_preference if each in table), None)
        if gap is None:
            raise ValueError("No model of the path has a constraint to draw.")
        errors = np.abs(table[[f"{gap}_low", f"{gap}_high"]].to_numpy().T - table[gap].to_numpy())
        display = cls(table[gap], table[score], gap_errors=errors, gap_name=gap, score_name=score)
        return display.plot(ax, name)

    @classmethod
    def from_comparison(
        cls, table: pd.DataFrame, *, gap: str = "delta_dp", ax: Any = None, name: str | None = None
    ) -> Self:
        """Draw what :func:`compare` gives. The bars are standard deviations over the folds."""
        if gap not in ("delta_dp", "delta_eo", "ratio"):
            raise ValueError(f'gap must be "delta_dp", "delta_eo" or "ratio"; got {gap!r}.')
        marks = table["needs_attribute"].map({True: " (needs the attribute)", False: ""})
        return cls(
            table[gap],
            table["accuracy"],
            gap_errors=table[f"{gap}_std"],
            score_errors=table["accuracy_std"],
            names=[f"{label}{mark}" for label, mark in marks.items()],
            gap_name=gap,
        ).plot(ax, name)

    @classmethod
    def from_cv_results(
        cls,
        cv_results: Mapping[str, Any],
        *,
        gap: str,
        score: str,
        ax: Any = None,
        name: str | None = None,
    ) -> Self:
        """Draw a search, by two keys of its ``scoring``. The bars are as for a comparison."""
        return cls(
            np.abs(mean_scores(cv_results, "gap", gap)),
            mean_scores(cv_results, "score", score),
            gap_errors=cv_results[f"std_test_{gap}"],
            score_errors=cv_results[f"std_test_{score}"],
            names=[
                ", ".join(f"{key.split('__')[-1]}={value}" for key, value in candidate.items())
                for candidate in cv_results["params"]
            ],
            gap_name=gap,
            score_name=score,
        ).plot(ax, name)

    def plot(self, ax: Any = None, name: str | None = None) -> Self:
        """Draw it. Given a ``name``, the points are one series, beside any already on ``ax``."""
        named = name is None and self.names is not None and len(self.names) <= _MOST_NAMED
        self.ax_ = ax = axes(ax, size=(9 if named else 7, 4.5))
        self.figure_ = ax.figure
        shown = np.flatnonzero(np.isfinite(self.gaps + self.scores))
        unfairness = -self.gaps if self.gap_name == "ratio" else self.gaps
        order = shown[np.lexsort((-self.scores[shown], unfairness[shown]))]
        best = np.maximum.accumulate(np.append(-np.inf, self.scores[order]))
        self.front_ = order[self.scores[order] > best[:-1]]

        front = self.gaps[self.front_], self.scores[self.front_]
        if named and self.names is not None:
            for point in shown.tolist():
                self._draw([point], self.names[point])
            ax.plot(*front, color="grey", linestyle="--", label="Pareto front", gid=_SERIES)
        else:
            ax.plot(*front, color=self._draw(shown, name))
        ax.set_xlabel(f"{_LABELS.get(self.gap_name, self.gap_name)} (points)")
        ax.set_ylabel(f"{_LABELS.get(self.score_name, self.score_name)} (%)")
        as_typed([ax.xaxis.label, ax.yaxis.label])
        in_percent(ax.xaxis)
        in_percent(ax.yaxis)
        ax.grid(True, alpha=0.3)
        ax.set_xlim(0, 1.04 * max(ax.dataLim.x1, 1e-3))
        if lines := [line for line in ax.lines if line.get_gid() == _SERIES]:
            labels = [line.get_label() for line in lines]
            legend = ax.legend(
                lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
            )
            as_typed(legend.get_texts())
        return self

    def _draw(self, points: Any, label: str | None) -> str:
        """One series, in the next style; returns its colour."""
        look = style(len(self.ax_.containers))
        errors = [
            None if each is None else np.asarray(each)[..., points]
            for each in (self.score_errors, self.gap_errors)
        ]
        bars = self.ax_.errorbar(
            self.gaps[points], self.scores[points], *errors, linestyle="", elinewidth=0.7, **look
        )
        if label is not None:
            bars.lines[0].set(label=label, gid=_SERIES)
        return look["color"]
