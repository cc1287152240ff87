"""What all network classifiers share: probabilities, criteria and the costs of classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skfairdc.estimators._base import BaseNetwork
from skfairdc.estimators._labels import LabelsMixin
from skfairdc.inputs import Sample
from skfairdc.nn import Penalty, WithinLabels


@dataclass(kw_only=True, repr=False, eq=False)
class BaseNetworkClassifier(LabelsMixin, BaseNetwork):
    """Every criterion is made of the penalty for parity."""

    constraints: str = "demographic_parity"
    pos_label: Any = None
    class_weight: Any = None

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_``, of shape (n, classes)."""
        return self._forward(X).softmax(1).numpy()

    def _penalty(self) -> Penalty:
        penalty, labels = self._parity_penalty(), self._conditioning_labels()
        if labels is None or penalty.splits_by_label:
            return penalty
        return WithinLabels(penalty, labels)

    def _targets(self, sample: Sample) -> tuple[np.ndarray, np.ndarray | None]:
        codes = self._codes(sample.y)
        if self.class_weight is None:
            return codes, sample.weights
        costs = self._class_costs(codes, sample.weights)[codes]
        return codes, costs if sample.weights is None else costs * sample.weights

    def _class_costs(self, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        classes = self.classes_.tolist()
        if self.class_weight == "balanced":
            sizes = np.bincount(codes, weights, len(classes))
            return 1 / np.where(sizes > 0, sizes, np.inf)
        costs = np.array([self.class_weight.get(label, 1) for label in classes], dtype=float)
        if not (
            set(self.class_weight) <= set(classes) and costs.min() >= 0 and 0 < costs.max() < np.inf
        ):
            raise ValueError(
                f"class_weight must map some of the labels {classes} to finite weights, none "
                f"negative and not all 0; got {self.class_weight}."
            )
        return costs
