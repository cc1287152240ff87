"""What all classifiers share: labels, criteria and decisions."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from skfairdc.inputs import Sample, check_spellings, positive_index
from skfairdc.steering import ClassDecisions


class LabelsMixin(ClassifierMixin):
    """For a class with ``predict_proba``, ``constraints``, ``pos_label`` and ``agg``."""

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row. The attribute is not needed."""
        codes = self.predict_proba(X).argmax(1)
        return self.classes_[codes]

    def _conditioning_labels(self) -> list[int] | None:
        if self.constraints == "equal_opportunity":
            return [positive_index(self.classes_.tolist(), self.pos_label)]
        return list(range(len(self.classes_))) if self.constraints == "equalized_odds" else None

    def _n_outputs(self) -> int:
        return len(self.classes_)

    def _decisions(self, targets: np.ndarray, costs: np.ndarray) -> ClassDecisions:
        labels = self._conditioning_labels()
        return ClassDecisions(targets, costs, self.agg, len(self.classes_), labels)

    def _fit_targets(self, sample: Sample) -> np.ndarray:
        distinct = pd.unique(sample.y)
        check_classification_targets(distinct if distinct.dtype == object else sample.y)
        check_spellings(distinct.tolist(), "y")
        self.classes_ = np.sort(distinct)
        if len(self.classes_) < 2:
            raise ValueError(
                f"y has only one class, {self.classes_[0]}. Give rows of at least two."
            )
        return self._codes(sample.y)[:, None] == np.arange(len(self.classes_))

    def _codes(self, y: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(y)
        known = {label: code for code, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in distinct.tolist() if label not in known]:
            raise ValueError(
                f"y or y_val has the labels {unknown[:10]}, which are not among the classes being "
                f"learnt, {list(known)}. Drop those rows, or fit afresh on rows that have them."
            )
        return np.array([known[label] for label in distinct.tolist()])[codes]
