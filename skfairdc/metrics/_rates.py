"""Rates of decisions within groups, from one count of the rows."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skfairdc.inputs import (
    Groups,
    check_length,
    check_same_order,
    read_attribute,
    read_labels,
    read_weights,
)


@dataclass(frozen=True)
class Decisions:
    """Checked rows: labels and decisions as codes into ``classes``, groups and weights."""

    labels: np.ndarray
    decisions: np.ndarray
    classes: list[Any]
    groups: Groups
    weights: np.ndarray | None

    @classmethod
    def read(
        cls, y_true: Any, y_pred: Any, sensitive_features: Any, sample_weight: Any, kind: Any
    ) -> Self:
        labels, true_classes = read_labels(y_true, "y_true")
        decisions, decided = read_labels(y_pred, "y_pred")
        check_length(len(decisions), "y_pred", len(labels), "y_true")
        check_same_order(y_pred, "y_pred", y_true, "y_true")
        check_same_order(sample_weight, "sample_weight", y_true, "y_true")
        classes = list(dict.fromkeys(true_classes + decided))
        decisions = np.array([classes.index(label) for label in decided])[decisions]
        weights, keep = read_weights(sample_weight, len(labels), "y_true")
        if keep is not None:
            labels, decisions = labels[keep], decisions[keep]
        attribute = read_attribute(sensitive_features, kind, y_true, keep=keep, other="y_true")
        return cls(labels, decisions, classes, attribute.groups(weights), weights)

    def selection_rates(self) -> np.ndarray:
        """P(decision = c | group), of shape (classes, groups)."""
        counts = self._count(self.decisions, self.weights)
        return counts / counts.sum(0)

    def recalls(self, among: list[int] | None = None) -> np.ndarray:
        """P(decision = c | label = c, group) for the classes ``among``; NaN in an empty cell."""
        if len({isinstance(label, str) for label in self.classes}) > 1:
            raise ValueError(
                f"y_true and y_pred mix text and numbers: {self.classes}. Code both alike."
            )
        sizes = self._count(self.labels, self.weights)
        among = np.flatnonzero(sizes.any(1)).tolist() if among is None else among
        right = self.labels == self.decisions
        hits = self._count(self.labels, right if self.weights is None else right * self.weights)
        sizes, hits = sizes[among], hits[among]
        if not sizes.all():
            cells = [
                f"group {self.groups.names[group]!r} with label {self.classes[among[row]]!r}"
                for row, group in np.argwhere(sizes == 0)
            ]
            warnings.warn(
                f"There is no row in {len(cells)} cell(s), which the gap leaves out: "
                f"{'; '.join(cells[:10])}.",
                UndefinedMetricWarning,
                stacklevel=3,
            )
        return np.divide(hits, sizes, out=np.full(sizes.shape, np.nan), where=sizes > 0)

    def _count(self, classes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        shape = len(self.classes), len(self.groups.names)
        cells = classes * shape[1] + self.groups.codes
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
