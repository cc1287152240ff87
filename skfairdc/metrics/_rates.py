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
        check_same_order(
            y_true=y_true,
            y_pred=y_pred,
            sensitive_features=sensitive_features,
            sample_weight=sample_weight,
        )
        labels, true_classes = read_labels(y_true, "y_true")
        decisions, decided = read_labels(y_pred, "y_pred")
        check_length(len(decisions), "y_pred", len(labels), "y_true")
        classes = list(dict.fromkeys(true_classes + decided))
        decisions = np.array([classes.index(label) for label in decided])[decisions]
        weights, keep = read_weights(sample_weight, len(labels), "y_true")
        attribute = read_attribute(sensitive_features, kind, len(labels), keep=keep, other="y_true")
        if keep is not None:
            labels, decisions = labels[keep], decisions[keep]
        return cls(labels, decisions, classes, attribute.groups(weights), weights)

    def selection_rates(self) -> np.ndarray:
        """P(decision = c | group), of shape (classes, groups)."""
        counts = self._count(self.decisions, self.weights)
        return counts / counts.sum(0)

    def recalls(self, among: list[int] | None = None) -> np.ndarray:
        """P(decision = c | label = c, group) for the classes ``among``; NaN in an empty cell."""
        self.check_coding()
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

    def check_coding(self) -> None:
        """Refuse decisions that are not the labels' classes. A small fold may lack a rare one."""
        true, decided = (
            np.bincount(codes, minlength=len(self.classes))
            for codes in (self.labels, self.decisions)
        )
        strays, n_rows = decided[true == 0].sum(), len(self.labels)
        both_binary = np.count_nonzero(true) == np.count_nonzero(decided) == 2
        too_many = both_binary or strays >= min(n_rows / 4, max(10, n_rows / 20))
        mixed = len({isinstance(label, str) for label in self.classes}) > 1
        if mixed or (too_many and np.count_nonzero(true + decided) > 2):
            shown = [
                sorted((self.classes[code] for code in counts.nonzero()[0]), key=str)[:12]
                for counts in (true, decided)
            ]
            raise ValueError(
                f"y_true has the labels {shown[0]}, and y_pred has {shown[1]}. Code both alike, "
                "and apply a threshold to scores."
            )

    def _count(self, classes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        shape = len(self.classes), len(self.groups.names)
        cells = classes * shape[1] + self.groups.codes
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
