"""Any probabilistic classifier, with its decisions moved until they hold a gap."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import MetaEstimatorMixin
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from skfairdc.estimators._criterion import criterion, inferred_groups
from skfairdc.estimators._fair import VALIDATED, BaseWrapper
from skfairdc.estimators._folds import FOLDS, deal_folds
from skfairdc.estimators._foreign import (
    document_model,
    fit_weighted,
    seeded_clone,
    warn_if_memorised,
    warn_if_retrained,
)
from skfairdc.estimators._labels import LabelsMixin
from skfairdc.estimators._net import FairNetClassifier
from skfairdc.estimators._parameters import check_parameters
from skfairdc.estimators._scoring import as_score_set
from skfairdc.inputs import Table, draw_seed, read_sample, read_validation
from skfairdc.nn.networks import corrected
from skfairdc.steering import HeldOut, find_multipliers, warn_of_shortfall
from skfairdc.training import serial_numpy

_SMALLEST = 1e-4  # probability: a tree's 0 would be beyond any multiplier's reach


class FairProjectionClassifier(LabelsMixin, MetaEstimatorMixin, BaseWrapper):
    """Any classifier with ``predict_proba``, post-processed so that its decisions hold a gap.

    An adaptation of FairProjection (Alghamdi et al., 2022): the group is inferred, so ``predict``
    needs no attribute, and the gap binds the decisions and not the probabilities. It is the
    network estimators' correction, and has their ``fit``, their other parameters of the same names,
    and their attributes from ``gap_`` on.

    Parameters
    ----------
    estimator : classifier
        Four copies are cross-fitted, or one is fitted if there are validation rows. Wrap a fitted
        one in ``FrozenEstimator``, and give ``fit`` rows that it was not trained on.
    group_estimator : classifier, default=None
        What infers the group. By default the built-in network or, where ``X`` holds documents,
        logistic regression on their words.
    random_state : int, RandomState or None, default=None
        Of the folds, and of each copy that has no seed of its own.

    Attributes
    ----------
    estimators_, group_estimators_ : list
        The fitted copies.

    Examples
    --------
    >>> from sklearn.ensemble import HistGradientBoostingClassifier
    >>> from skfairdc.datasets import load_adult
    >>> adult = load_adult()
    >>> boosting = HistGradientBoostingClassifier(max_iter=20)
    >>> model = FairProjectionClassifier(boosting, max_gap=0.05, random_state=0)
    >>> _ = model.fit(adult.data, adult.target, sensitive_features=adult.sensitive_features)
    >>> round(model.gap_, 2)
    0.05
    """

    __metadata_request__fit: ClassVar = VALIDATED

    def __init__(
        self,
        estimator: Any,
        *,
        constraints: str = "demographic_parity",
        max_gap: float = 0.02,
        agg: str = "max",
        pos_label: Any = None,
        group_estimator: Any = None,
        sensitive_type: Any = "auto",
        missing_attribute: str = "raise",
        random_state: Any = None,
    ) -> None:
        self.estimator, self.group_estimator = estimator, group_estimator
        self.constraints, self.max_gap, self.agg = constraints, max_gap, agg
        self.pos_label, self.sensitive_type = pos_label, sensitive_type
        self.missing_attribute, self.random_state = missing_attribute, random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sensitive_features_val: Any = None,
    ) -> Self:
        """Fit the copies, and steer the gap on rows that they have not seen."""
        check_parameters(self.get_params(deep=False))
        self._require_attribute(sensitive_features)
        self._forget("multipliers_")
        warn_if_retrained(self.estimator)
        options = self.sensitive_type, self.missing_attribute
        sample = read_sample(X, y, sample_weight, sensitive_features, *options, documents=True)
        validation = read_validation(sample, True, X_val, y_val, sensitive_features_val)
        self._learn_columns(sample)
        self._warn_of_duplicates(sample)
        inputs = self._validation_inputs(validation) if validation else sample.X
        self._fit_targets(sample)
        measured, labels = validation or sample, self._codes(sample.y)
        groups = inferred_groups(sample)
        n_groups = int(groups.max()) + 1
        decisions, cells, kept = criterion(
            self, measured, self._codes(measured.y), measured.weights, n_groups
        )

        seed = draw_seed(self.random_state)
        folds = deal_folds(labels, sample.groups.codes, FOLDS, seed)
        self._shape = cells.shape[0], n_groups
        joint = groups + self._shape[1] * labels * (self._shape[0] > 1)
        parts = [folds >= 0] if validation else [folds != fold for fold in range(FOLDS)]
        guesser = self.group_estimator
        if guesser is None:
            guesser = document_model(sample.X)
        if guesser is None:
            guesser = FairNetClassifier(fairness_weight=0)
        known = True if sample.frequencies is None else sample.frequencies > 0
        self.estimators_, self.group_estimators_ = (
            [
                _fit_copy(model, sample.X, target, sample.weights, rows & usable, seed)
                for rows in parts
            ]
            for model, target, usable in [(self.estimator, sample.y, True), (guesser, joint, known)]
        )

        blind = np.zeros(len(measured.y), int) if validation else folds
        with serial_numpy():
            outputs, inferred = self._views(inputs[kept])
            if isinstance(self.estimator, FrozenEstimator):
                warn_if_memorised(outputs[0].exp().numpy(), decisions.targets)
            scores = as_score_set(outputs, inferred, blind[kept])
            held_out = HeldOut(scores, decisions, cells)
            multipliers = find_multipliers(held_out, self.max_gap)
            report = held_out.report(multipliers)
            self.multipliers_, self.temperature_ = held_out.correction(multipliers)
        self._record(report)
        warn_of_shortfall(held_out, report, self.max_gap)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_``, of shape (n, classes)."""
        check_is_fitted(self, "multipliers_")
        outputs, groups = (each.mean(0) for each in self._views(self._inputs(X)))
        logits = corrected(outputs, groups, torch.tensor(self.multipliers_)) / self.temperature_
        return logits.T.softmax(1).numpy()

    def _views(self, X: Table) -> tuple[Tensor, Tensor]:
        """Each copy's logits (members, classes, n) and groups (members, strata, groups, n)."""
        classes, cells = self.classes_.tolist(), list(range(self._shape[0] * self._shape[1]))
        outputs = torch.stack([_probabilities(each, X, classes) for each in self.estimators_])
        joint = torch.stack([_probabilities(each, X, cells) for each in self.group_estimators_])
        joint = joint.unflatten(1, self._shape) + 1e-9
        return outputs.clamp(min=_SMALLEST).log(), joint / joint.sum(2, keepdim=True)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags


def _fit_copy(
    model: Any, X: Table, y: np.ndarray, weights: np.ndarray | None, rows: np.ndarray, seed: int
) -> Any:
    if not hasattr(model, "predict_proba"):
        raise ValueError(f"{model!r} has no predict_proba. Wrap it in CalibratedClassifierCV.")
    if len(set(y[rows].tolist())) == 1 and not isinstance(model, FrozenEstimator):
        model = DummyClassifier()
    weights = None if weights is None else weights[rows]
    return fit_weighted(seeded_clone(model, seed), X[rows], y[rows], weights)


def _probabilities(model: Any, X: Table, classes: list[Any]) -> Tensor:
    """(classes, n), with 0 for a class that this copy never met."""
    if unknown := [label for label in model.classes_.tolist() if label not in classes]:
        raise ValueError(f"estimator has the classes {unknown}, which y lacks. Code both alike.")
    table = np.zeros((len(classes), X.shape[0]))
    table[[classes.index(label) for label in model.classes_.tolist()]] = model.predict_proba(X).T
    return torch.from_numpy(table)
