"""What all network classifiers share: labels, criteria and decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from skfairdc.estimators._base import BaseNetwork
from skfairdc.estimators._sample import Sample
from skfairdc.inputs import positive_index
from skfairdc.nn import Penalty, WithinLabels
from skfairdc.steering import ClassDecisions


@dataclass(kw_only=True, repr=False, eq=False)
class BaseNetworkClassifier(ClassifierMixin, BaseNetwork):
    """Every criterion is made of the penalty for parity."""

    constraints: str = "demographic_parity"
    pos_label: Any = None
    class_weight: Any = None

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_``, of shape (n, classes)."""
        return self._forward(X).softmax(1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row. The attribute is not needed."""
        codes = self.predict_proba(X).argmax(1)
        return self.classes_[codes]

    def _penalty(self) -> Penalty:
        penalty, labels = self._parity_penalty(), self._conditioning_labels()
        return penalty if labels is None else WithinLabels(penalty, labels)

    def _conditioning_labels(self) -> list[int] | None:
        if self.constraints == "equal_opportunity":
            return [positive_index(self.classes_.tolist(), self.pos_label)]
        return list(range(len(self.classes_))) if self.constraints == "equalized_odds" else None

    def _decisions(self, targets: np.ndarray, costs: np.ndarray) -> ClassDecisions:
        labels = self._conditioning_labels()
        return ClassDecisions(targets, costs, self.agg, len(self.classes_), labels)

    def _fit_targets(self, sample: Sample) -> np.ndarray:
        distinct = pd.unique(sample.y)
        check_classification_targets(distinct if distinct.dtype == object else sample.y)
        self.classes_ = np.sort(distinct)
        if len(self.classes_) < 2:
            raise ValueError(
                f"y has only one class, {self.classes_[0]}. Give rows of at least two."
            )
        return self._codes(sample.y)[:, None] == np.arange(len(self.classes_))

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

    def _codes(self, y: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(y)
        known = {label: code for code, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in distinct.tolist() if label not in known]:
            raise ValueError(
                f"y or y_val has the labels {unknown[:10]}, which are not among the classes being "
                f"learnt, {list(known)}. Drop those rows, or fit afresh on rows that have them."
            )
        return np.array([known[label] for label in distinct.tolist()])[codes]

    def _n_outputs(self) -> int:
        return len(self.classes_)
