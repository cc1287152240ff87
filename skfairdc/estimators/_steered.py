"""What the estimators that hold constraints share: reading the rows, and keeping the evidence."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from skfairdc._threads import serial_numpy
from skfairdc._warnings import warn
from skfairdc.constraints._named import as_constraints
from skfairdc.estimators._base import BaseFair
from skfairdc.estimators._idle import warn_of_idle_settings
from skfairdc.inputs import (
    HINT,
    Sample,
    Table,
    check_label_is_not_attribute,
    class_codes,
    class_costs,
    from_torch,
    learn_classes,
    read_sample,
    read_validation,
    warn_of_repeats,
)
from skfairdc.metrics._payoff import Payoff
from skfairdc.steering import (
    Labelled,
    Outcome,
    Plan,
    Request,
    Scores,
    expected_payoffs,
    known_memberships,
    steer_anew,
)

_VALIDATION = "X_val", "y_val", "sensitive_features_val", "groups_val"


class FitRows(NamedTuple):
    """The rows of a fit, checked and coded. No bound bears on them."""

    training: Labelled
    validation: Labelled | None
    parameters: Mapping[str, Any] = {}  # for a wrapped classifier's fit


class BaseSteered(BaseFair, ABC):
    """``fit`` is ``_read_rows`` and then ``_fit_rows``, which a path calls for each model."""

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["sensitive_features", "groups", *_VALIDATION], True
    )
    _takes_documents: ClassVar = False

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
    ) -> Self:
        """Train the model, and steer it on rows that it was not trained on.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n, p), or images
            Numbers, text, categories and dates, with or without missing cells. Images are an array
            with the channels first or last, a list of files, or ``ImageFiles``.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), default=None
            Frequencies, in the loss, the penalty and the rates.
        sensitive_features : array-like of shape (n,) or (n, k), str or list of str
            The attribute, or the names of the columns of ``X`` that hold it. Named columns are
            not inputs of the model. Required unless no constraint compares groups.
        groups : array-like of shape (n,), default=None
            Whose row each is, where a person has several. They share a fold, and count as one in
            the sampling error.
        X_val, y_val, sensitive_features_val, groups_val : as above, default=None
            Rows that are not trained on. The constraints are steered and measured on them, so they
            should look like the rows to come. They need no labels if no rate depends on the label.
        """
        validation = X_val, y_val, sensitive_features_val, groups_val
        rows = self._read_rows(X, y, sample_weight, sensitive_features, groups, validation)
        warn_of_idle_settings(self, X_val is not None)
        self._fit_rows(rows, {})
        return self

    def steer(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        groups: Any = None,
    ) -> Self:
        """A copy whose correction and evidence are fitted anew on these rows. Nothing is trained.

        It is for a population that has moved. The arguments are those of ``fit``, for rows that the
        model was not trained on. ``y`` is needed only if a rate depends on it.
        """
        check_is_fitted(self)
        self._check_parameters()
        self._check_has_correction()
        if self._needs_groups():
            self._require_attribute(sensitive_features)
        options = self.sensitive_type, self.missing_attribute
        given = {"groups": groups, "documents": self._takes_documents}
        sample = read_sample(X, y, sample_weight, sensitive_features, *options, **given)
        sample, request = replace(sample, X=self._inputs(sample.X)), self._request_in_force()
        if y is None and (names := [each.name for each in request.criteria() if each.needs_labels]):
            raise ValueError(f"steer needs y, since {names[0]} depends on the labels.")
        with serial_numpy():
            scores, rows = self._pooled_scores(sample.X), self._labelled(sample)
            # A model is called constant beside its targets or, with none, its own predictions.
            outputs = scores.outputs[0]
            own = outputs[0] if len(outputs) == 1 else outputs.argmax(0)
            plan = Plan(request, rows._replace(targets=own) if y is None else rows, rows)
            plan.check_for_steering()
            plan.tilt = getattr(self._current_correction(), "tilt", np.zeros(len(outputs)))
            outcome = steer_anew(scores, plan)
        moved = self._with_correction(outcome.correction)
        moved._record(plan, outcome)
        return moved

    def _check_has_correction(self) -> None:
        weight = getattr(self, "fairness_weight", "auto")
        if weight != "auto" or not self.correction or self._current_correction() is None:
            setting = "correction=False" if weight == "auto" else f"fairness_weight={weight}"
            raise ValueError(
                f"There is no correction to refit: under {setting} the model decides by itself. "
                "Fit it again, with these rows as X_val."
            )

    def _request_in_force(self) -> Request:
        return self._request()

    def _read_rows(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        sensitive_features: Any,
        groups: Any,
        validation: Any,
    ) -> FitRows:
        self._check_parameters()
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        if needs_groups := self._needs_groups():
            self._require_attribute(sensitive_features)
        options = self.sensitive_type, self.missing_attribute
        given = {"groups": groups, "documents": self._takes_documents}
        sample = read_sample(X, y, sample_weight, sensitive_features, *options, **given)
        held_out = read_validation(sample, self.missing_attribute, *validation)
        if held_out is not None and needs_groups and held_out.attribute is None:
            raise ValueError("X_val and sensitive_features_val go together. Pass both.")
        with serial_numpy():
            self._learn_from(sample)
            validated = None if held_out is None else self._validation(held_out)
            if needs_groups:
                check_label_is_not_attribute(sample.y, sample.attribute)
                warn_of_repeats(sample, validated and validated.sample)
        return FitRows(self._labelled(sample), validated)

    def _validation(self, sample: Sample) -> Labelled:
        try:
            sample = replace(sample, X=self._inputs(sample.X))
        except ValueError as error:
            raise ValueError(f"X_val does not have the columns of X: {error} {HINT}") from error
        return self._labelled(sample)

    def _fit_rows(
        self, rows: FitRows, learners: dict[str, Any], always_measures: bool = False
    ) -> Outcome | None:
        """``learners`` has what was trained on these rows, by the design of its plan."""
        self._check_parameters()
        plan, outcome = self._train_and_steer(rows, learners, always_measures)
        self._record(plan, outcome)
        return outcome

    def _request(self, **changes: Any) -> Request:
        parameters = {
            each.name: getattr(self, each.name)
            for each in fields(Request)
            if hasattr(self, each.name)
        }
        classes = self.classes_.tolist() if hasattr(self, "classes_") else None
        return Request(**parameters | changes, classes=classes)

    def _needs_groups(self) -> bool:
        listed = as_constraints(getattr(self, "constraints", "demographic_parity"))
        return any(isinstance(each, str) or each.needs_groups for each in listed)

    def _record(self, plan: Plan, outcome: Outcome | None) -> None:
        self._forget(
            "constraints_",
            "gap_",
            "gap_interval_",
            "changed_share_",
            "validation_score_",
            "threshold_",
            "_payoff",
        )
        request, self._known = plan.request, plan.known
        attribute = plan.measured.sample.attribute
        self._attribute_columns = (
            list(zip(attribute.column_names, attribute.types, strict=True))
            if plan.known and attribute
            else []
        )
        self._record_operating_point(request, outcome)
        if outcome is None:
            return
        self.constraints_, self.changed_share_ = outcome.table(), outcome.changed_share
        if outcome.score is not None:
            self.validation_score_ = outcome.score
        if [each.kind for each in plan.constraints] == ["max_gap"]:
            (finding,) = outcome.findings
            self.gap_, self.gap_interval_ = finding.expected, (finding.low, finding.high)
        for message in outcome.messages:
            warn(message)

    def _record_operating_point(self, request: Request, outcome: Outcome | None) -> None:
        anchor = request.fixed_anchor() if outcome is None else outcome.correction.anchor
        if request.objective is not None:
            # What the second class must be expected to earn beyond the first, under a budget.
            self._payoff, self._hurdle = request.objective, float(anchor[1] - anchor[0])
            self._favourable = request.favourable
        elif request.has_operating_point:
            self._favourable = favourable = request.favourable
            found = float(expit(anchor[favourable] - anchor[1 - favourable]))
            self.threshold_ = request.threshold or found

    @property
    def needs_attribute(self) -> bool:
        """Whether ``predict`` needs it."""
        return self.correction == "known"

    def _known_memberships(self, X: Any, sensitive_features: Any) -> list[np.ndarray]:
        if not self._known:
            return []
        given = self.sensitive_columns_ if sensitive_features is None else sensitive_features
        options = self._attribute_columns, self.missing_attribute
        return known_memberships(self._known, X, given, *options)

    def get_metadata_routing(self) -> Any:
        routing = super().get_metadata_routing()
        for method in ("predict", "predict_proba", "score"):
            requests = getattr(routing, method)
            if hasattr(self, method) and requests.requests.get("sensitive_features") is None:
                requests.add_request(param="sensitive_features", alias=self.needs_attribute)
        return routing

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _learn_from(self, sample: Sample) -> None:
        """Learn the columns, and how targets and inputs are coded."""

    @abstractmethod
    def _labelled(self, sample: Sample) -> Labelled: ...

    @abstractmethod
    def _pooled_scores(self, X: Table) -> Scores:
        """The members' mean, before any correction, for inputs that have been checked."""

    @abstractmethod
    def _current_correction(self) -> Any: ...

    @abstractmethod
    def _with_correction(self, correction: Any) -> Self:
        """A copy."""

    @abstractmethod
    def _train_and_steer(
        self, rows: FitRows, learners: dict[str, Any], always_measures: bool
    ) -> tuple[Plan, Outcome | None]: ...


class DecidingMixin(ClassifierMixin):
    """For a steered estimator with ``class_weight`` and ``objective``."""

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The probability of each of ``classes_``, of shape (n, classes)."""
        check_is_fitted(self)
        return softmax(self._logits(X, sensitive_features)[:, : len(self.classes_)], axis=1)

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The most probable class or, given an operating point, the favourable one above it.

        Under an ``objective`` it is the class with the greatest expected payoff that the
        constraints allow. The attribute is needed only under ``correction="known"``.
        """
        return self._answers(X, sensitive_features)[1]

    def _answers(self, X: Any, sensitive_features: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities and the decisions."""
        check_is_fitted(self)
        payoffs = self._payoff.table(X, self._favourable) if hasattr(self, "_payoff") else None
        logits, bonus = np.hsplit(self._logits(X, sensitive_features), [len(self.classes_)])
        probabilities = softmax(logits, axis=1)
        if payoffs is not None:
            first, second = expected_payoffs(probabilities.T, payoffs)
            codes = (second - first + bonus.sum(1) > self._hurdle).astype(int)
        elif hasattr(self, "threshold_"):
            is_selected = probabilities[:, self._favourable] > self.threshold_
            codes = np.where(is_selected, self._favourable, 1 - self._favourable)
        else:
            codes = probabilities.argmax(1)
        return probabilities, self.classes_[codes]

    @abstractmethod
    def _logits(self, X: Any, sensitive_features: Any) -> np.ndarray:
        """(n, classes) and, under a payoff, a column more if there is a correction."""

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """The accuracy of ``predict``."""
        decisions = self.predict(X, sensitive_features=sensitive_features)
        return accuracy_score(from_torch(y), decisions, sample_weight=from_torch(sample_weight))

    def _learn_targets(self, sample: Sample) -> np.ndarray:
        """Learn the classes, and return the labels one-hot."""
        self.classes_ = learn_classes(sample.y)
        return class_codes(sample.y, self.classes_)[:, None] == np.arange(len(self.classes_))

    def _labelled(self, sample: Sample) -> Labelled:
        codes = None if sample.y is None else class_codes(sample.y, self.classes_)
        if self.objective is not None:
            return Labelled(sample, codes, sample.weights, self._payoffs(sample))
        if self.class_weight is None or codes is None:
            return Labelled(sample, codes, sample.weights)
        return Labelled(sample, codes, self._class_costs(codes, sample)[codes] * sample.row_weights)

    def _payoffs(self, sample: Sample) -> np.ndarray:
        if not isinstance(self.objective, Payoff):
            raise ValueError(f"objective must be None or a Payoff; got {self.objective!r}.")
        if self.class_weight is not None:
            raise ValueError("Set objective or class_weight, not both: each says what errors cost.")
        return self.objective.table(sample.X, self._request().favourable)

    def _class_costs(self, codes: np.ndarray, sample: Sample) -> np.ndarray:
        sizes = np.bincount(codes, sample.weights, len(self.classes_))
        return class_costs(self.class_weight, self.classes_.tolist(), sizes)
