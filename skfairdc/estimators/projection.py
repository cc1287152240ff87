"""Any probabilistic classifier, with its decisions moved until they hold constraints."""

from dataclasses import KW_ONLY, dataclass, replace
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from skfairdc._threads import serial_numpy
from skfairdc.estimators._base import BaseWrapper
from skfairdc.estimators._docs import documented
from skfairdc.estimators._steered import BaseSteered, DecidingMixin, FitRows
from skfairdc.estimators.frozen_groups import FrozenGroups
from skfairdc.inputs import Sample, check_parameters, draw_seed
from skfairdc.steering import Outcome, Plan, fit_to_constraints
from skfairdc.wrapping import (
    CrossFitted,
    check_classifier,
    check_is_estimator,
    document_model,
    logits_of,
    memberships_of,
    warn_if_retrained,
)


@documented
@dataclass(repr=False, eq=False)
class FairProjectionClassifier(DecidingMixin, MetaEstimatorMixin, BaseWrapper, BaseSteered):
    """Any classifier with ``predict_proba``, post-processed so that its decisions hold constraints.

    An adaptation of FairProjection (Alghamdi et al., 2022): the group is inferred, so ``predict``
    needs no attribute, and the constraints bind the decisions and not the probabilities. It is the
    network estimators' correction.

    Parameters
    ----------
    estimator : classifier
        Copies are cross-fitted, as ``cv`` says. One is fitted if there are validation rows; or,
        without the first fold, if it memorises its rows or has few distinct probabilities, as a
        tree does. Wrap a fitted one in ``FrozenEstimator``, and give ``fit`` rows that it was not
        trained on. A threshold of its own is kept, unless ``selection_rate`` or ``threshold`` is
        set.
    {parameters}
    group_estimator : classifier, default=None
        What infers the group. By default the built-in network or, where ``X`` holds documents,
        logistic regression on their words. Wrap a fitted one in ``FrozenEstimator``. Its classes
        may be named in any way.
    class_weight : dict or "balanced", default=None
        The cost of an error on each class. It tilts the probabilities, so it serves a frozen model.
    random_state : int, RandomState or None, default=None
        Of the folds, and of each copy that has no seed of its own.

    Attributes
    ----------
    estimators_, group_estimators_ : list
        The fitted copies. For the groups, the built-in network or a frozen model is one entry.
    {decisions}
    {evidence}

    See Also
    --------
    DistanceCovarianceClassifier : The same constraints, on a network that also trains under them.
    sklearn.frozen.FrozenEstimator : To wrap a classifier that is fitted already.

    References
    ----------
    W. Alghamdi et al. (2022). "Beyond Adult and COMPAS: Fair multi-class prediction via
    information projection". NeurIPS.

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

    estimator: Any
    _: KW_ONLY
    constraints: Any = "demographic_parity"
    max_gap: float = 0.02
    agg: str = "max"
    objective: Any = None
    selection_rate: float | None = None
    threshold: float | None = None
    confidence: float | None = None
    correction: bool | str = True
    pos_label: Any = None
    class_weight: Any = None
    group_estimator: Any = None
    cv: Any = "auto"
    sensitive_type: Any = "auto"
    missing_attribute: str = "raise"
    random_state: Any = None

    _takes_documents: ClassVar = True

    def _logits(self, X: Any, sensitive_features: Any) -> np.ndarray:
        inputs = self._inputs(X)
        logits = logits_of(self.estimators_, inputs, self.classes_.tolist()) + self._tilt[:, None]
        memberships = memberships_of(self.group_estimators_, inputs, self._shapes)
        known = [each.astype(float) for each in self._known_memberships(X, sensitive_features)]
        return self._correction(logits, memberships + known).T

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False))
        check_classifier(self.estimator, "estimator")
        if self.group_estimator is not None:
            check_classifier(self.group_estimator, "group_estimator")
        if not self.correction and self._needs_groups():
            raise ValueError(
                "With correction=False nothing could move a wrapped classifier's rates among the "
                'groups. Set it to True or "known", or use a network estimator.'
            )

    def _learn_from(self, sample: Sample) -> None:
        self._forget("_correction")
        warn_if_retrained(self.estimator)
        self._learn_columns(sample)
        codes = self._learn_targets(sample).argmax(1)
        costs = (
            np.ones(len(self.classes_))
            if self.class_weight is None
            else self._class_costs(codes, sample)
        )
        self._tilt, self._seed = (
            np.log((costs / costs.max()).clip(1e-12)),
            draw_seed(self.random_state),
        )

    def _train_and_steer(
        self, rows: FitRows, learners: dict[str, Any], always_measures: bool
    ) -> tuple[Plan, Outcome]:
        request = self._request()
        plan = Plan(request, *rows)
        if plan.design not in learners:
            plan.check_for_steering()
            plan.warn_of_duplicates()
            group_estimator = self._group_estimator(plan) if plan.inferred else None
            learners[plan.design] = CrossFitted(
                self.estimator, group_estimator, plan, self.cv, self._tilt, self._seed
            )
        copies = learners[plan.design]
        is_open = not request.has_operating_point and request.objective is None
        if is_open and copies.threshold is not None:
            label, threshold = copies.operating_point(request)
            plan = Plan(replace(request, pos_label=label, threshold=threshold), *rows)
        with serial_numpy():
            _, outcome = fit_to_constraints(copies, plan)
        self.estimators_, self.group_estimators_ = copies.estimators, copies.group_estimators
        self._shapes = [list(source.shape) for source in plan.inferred]
        self._correction = outcome.correction
        return plan, outcome

    def _group_estimator(self, plan: Plan) -> Any:
        if isinstance(self.group_estimator, FrozenEstimator):
            return FrozenGroups(self.group_estimator)
        if self.group_estimator is not None:
            return self.group_estimator
        if (words := document_model(plan.training.sample.X)) is not None:
            return words
        # Imported only now, so that a user who brings both models never waits for torch.
        return import_module("skfairdc.estimators.groups").GroupNetwork()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_correction")

    def __sklearn_tags__(self) -> Tags:
        check_is_estimator(self.estimator, "estimator")  # a search asks for tags before it fits
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags
