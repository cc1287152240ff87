"""A picture of a fit, epoch by epoch."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from skfairdc._plotting import axes, style

_PANELS = {
    "Loss, with the penalty": {"train_loss": "Training", "valid_loss": "Validation"},
    "Penalty": {"penalty": "Penalty"},
    "λ": {"fairness_weight": "λ"},
}


class HistoryDisplay:
    """The loss, the penalty and its weight λ in each epoch.

    Parameters
    ----------
    history : a fitted estimator's ``history_``

    Attributes
    ----------
    ax_ : three matplotlib axes
    figure_ : matplotlib Figure
    """

    def __init__(self, history: Sequence[Mapping[str, Any]]) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        check_is_fitted(estimator, "history_")
        return cls(estimator.history_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        self.ax_ = axes(ax, len(_PANELS), (10, 3), sharex=True)
        for panel, (title, series) in zip(self.ax_, _PANELS.items(), strict=True):
            for number, (key, label) in enumerate(series.items()):
                if epochs := [epoch for epoch in self.history if key in epoch]:
                    values = [[epoch[each] for epoch in epochs] for each in ("epoch", key)]
                    panel.plot(*values, label=label, markersize=3, **style(number))
            panel.set(xlabel="Epoch", ylabel=title)
            panel.xaxis.get_major_locator().set_params(integer=True)
            panel.grid(alpha=0.3)
            if len(panel.lines) > 1:
                panel.legend()
        self.figure_ = self.ax_[0].figure
        return self
