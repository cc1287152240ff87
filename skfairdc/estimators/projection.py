"""Any probabilistic classifier, with its decisions moved until they hold constraints."""

import copy
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from skfairdc._threads import serial_numpy
from skfairdc.estimators._base import BaseWrapper
from skfairdc.estimators._docs import documented
from skfairdc.estimators._idle import warn_of_idle_settings
from skfairdc.estimators._steered import BaseSteered, DecidingMixin, FitRows
from skfairdc.estimators.frozen_groups import FrozenGroups
from skfairdc.estimators.score_column import ScoreColumn
from skfairdc.inputs import Sample, Table, check_parameters, draw_seed, from_torch
from skfairdc.steering import USUAL_MEMBERS, Outcome, Plan, Request, Scores, fit_to_constraints
from skfairdc.wrapping import (
    CrossFitted,
    Job,
    check_classifier,
    check_is_estimator,
    check_refittable,
    document_model,
    for_estimator,
    held_fixed,
    logits_of,
    memberships_of,
    of_rows,
    refitted,
    warn_if_retrained,
    with_tables,
)


@documented
@dataclass(repr=False, eq=False)
class FairProjectionClassifier(DecidingMixin, MetaEstimatorMixin, BaseWrapper, BaseSteered):
    """Any classifier with ``predict_proba``, post-processed so that its decisions hold constraints.

    An adaptation of FairProjection (Alghamdi et al., 2022): the group is inferred, so ``predict``
    needs no attribute, and the constraints bind the decisions and not the probabilities. It is the
    network estimators' correction, and keeps a model monotone in the columns that it declares so.
    Under ``correction=False`` the classifier is refitted instead, and needs no correction.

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
        The fitted copies, or under ``correction=False`` the one refitted model and none for the
        groups. For the groups, the built-in network or a frozen model is one entry.
    {decisions}
    {evidence}

    See Also
    --------
    DistanceCovarianceClassifier : The same constraints, on a network that also trains under them.
    ScoreColumn : To wrap scores that come from elsewhere.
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

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sensitive_features_val: Any = None,
        groups_val: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the classifier, and steer it on rows that it was not fitted to.

        The named arguments are those of :meth:`DistanceCovarianceClassifier.fit`.

        Parameters
        ----------
        **params : dict
            For the ``fit`` of ``estimator``, such as LightGBM's ``eval_set``. With metadata routing
            on, it gets what it requests. With it off, it gets them all, and ``estimator__X_val``
            is its own ``X_val``.
        """
        validation = X_val, y_val, sensitive_features_val, groups_val
        rows = self._read_rows(X, y, sample_weight, sensitive_features, groups, validation)
        warn_of_idle_settings(self, X_val is not None)
        params = for_estimator(self.estimator, params, {"X_val": X_val, "y_val": y_val})
        columns = getattr(self, "feature_names_in_", ())
        params = {key: with_tables(value, columns, self._inputs) for key, value in params.items()}
        if sample_weight is not None:  # rows of no weight have been dropped
            kept = np.asarray(from_torch(sample_weight)).ravel() > 0
            params = of_rows(params, np.flatnonzero(kept), len(kept))
        self._fit_rows(rows._replace(parameters=params), {})
        return self

    def get_metadata_routing(self) -> Any:
        router = MetadataRouter(owner=self).add_self_request(super().get_metadata_routing())
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def _scores(self, X: Table) -> Scores:
        logits = logits_of(self.estimators_, X, self.classes_.tolist()) + self._tilt[:, None]
        seen = held_fixed(X, dict(self._hidden))
        return Scores(
            logits, memberships_of(self.group_estimators_, seen, self._shapes), np.empty(0)
        )

    def _logits(self, X: Any, sensitive_features: Any) -> np.ndarray:
        logits, memberships, _ = self._scores(self._inputs(X))
        known = [each.astype(float) for each in self._known_memberships(X, sensitive_features)]
        return self._correction(logits, memberships + known).T

    def _pooled_scores(self, X: Table) -> Scores:
        return self._scores(X).pooled()

    def _current_correction(self) -> Any:
        return self._correction

    def _with_correction(self, correction: Any) -> Self:
        moved = copy.copy(self)  # the classifiers may be large, and are not changed
        moved._correction = correction
        return moved

    def _request_in_force(self) -> Request:
        request = self._request(
            is_monotone=getattr(self._correction, "most_fall", None) is not None
        )
        if request.has_operating_point or not hasattr(self, "threshold_"):
            return request
        label = self.classes_.tolist()[self._favourable]
        return replace(request, pos_label=label, threshold=self.threshold_)  # the classifier's own

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False))
        check_classifier(self.estimator, "estimator")
        if self.group_estimator is not None:
            check_classifier(self.group_estimator, "group_estimator")
        if not self.correction and isinstance(self.estimator, ScoreColumn):
            raise ValueError(
                "correction=False fits the classifier again, and a ScoreColumn only reads a "
                'column. Set correction to True or "known".'
            )
        if not self.correction:
            check_refittable(self.estimator)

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
        # Even a model that keeps no correction is steered through one.
        request = self._request(correction=self.correction or True)
        plan = Plan(request, rows.training, rows.validation)
        if plan.design not in learners:
            learners[plan.design] = self._cross_fitted(plan, rows.parameters)
        copies = learners[plan.design]
        is_open = not request.has_operating_point and request.objective is None
        if is_open and copies.threshold is not None:
            label, threshold = copies.operating_point(request)
            request = replace(request, pos_label=label, threshold=threshold)
        if copies.monotone and plan.sources:
            self._check_can_stay_monotone(plan, copies.monotone)
            request = replace(request, is_monotone=any(c.needs_labels for c in plan.constraints))
        if request != plan.request:
            plan = Plan(request, rows.training, rows.validation)
        self.estimators_, self.group_estimators_ = copies.estimators, copies.group_estimators
        self._hidden = [list(each) for each in copies.hidden.items()]
        if not self.correction:
            model, plan, outcome = refitted(copies, plan)
            self.estimators_, self.group_estimators_, self._tilt = [model], [], 0 * self._tilt
        else:
            with serial_numpy():
                _, outcome = fit_to_constraints(copies, plan)
        self._shapes = [list(source.shape) for source in plan.inferred]
        self._correction = outcome.correction
        return plan, outcome

    def _cross_fitted(self, plan: Plan, parameters: Mapping[str, Any]) -> CrossFitted:
        plan.check_for_steering()
        plan.warn_of_duplicates()
        sample, cv = plan.training.sample, USUAL_MEMBERS if self.cv == "auto" else self.cv
        job = Job(
            self.estimator, sample, sample.y, np.ones(len(sample), bool), self._seed, parameters
        )
        group_estimator = self._group_estimator(plan) if plan.inferred else None
        cv = cv if self.correction else min(cv, 1 / cv)  # one model, measured on one fold
        return CrossFitted(job, group_estimator, plan, cv, self._tilt, bool(self.correction))

    def _check_can_stay_monotone(self, plan: Plan, columns: list[int]) -> None:
        X, payoff = plan.training.sample.X, plan.request.objective
        names = [X.columns[place] for place in columns] if hasattr(X, "columns") else columns
        are_scores = isinstance(self.estimator, ScoreColumn)
        if payoff and any(each in names for each in vars(payoff).values() if isinstance(each, str)):
            cause = "objective reads one of them too"
        elif X.shape[1:] in ((), (len(columns),)) and not (plan.known or are_scores):
            cause = "no other column is left to infer the group from"
        else:
            return
        raise ValueError(
            f"estimator is monotone in the columns {names[:10]}, and a correction could not keep "
            f"it so: {cause}. Set correction=False, which fits a monotone model that needs none."
        )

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
