"""fairlearn's estimators, made to work in searches and Pipelines."""

import copy
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from sklearn import clone, config_context
from sklearn.base import ClassifierMixin, MetaEstimatorMixin
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skfairdc.estimators._base import BaseWrapper
from skfairdc.inputs import (
    as_table,
    check_same_order,
    draw_seed,
    plain_name,
    positive_index,
    read_attribute,
    read_sample,
    split_named_columns,
    take_rows,
)
from skfairdc.wrapping import seeded_clone, takes
from skfairdc.wrapping.fairlearn import Relabelled, RowDraws, WholeSeeds, prefit_frozen


class FairlearnAdapter(ClassifierMixin, MetaEstimatorMixin, BaseWrapper):
    """One of fairlearn's classifiers, with this package's ways, and seeded.

    It requests ``sensitive_features`` under metadata routing, takes the name of a column for it,
    takes any two labels, and predicts the same for the same ``X`` each time. A randomised
    decision is drawn from the row's own values, so it does not depend on the other rows, except
    that copies of a row in one batch get draws of their own.

    Parameters
    ----------
    estimator : classifier
        ExponentiatedGradient, GridSearch, ThresholdOptimizer or AdversarialFairnessClassifier.
    pos_label : label, default=None
        The class that fairlearn sees as 1. By default the later in sorted order.
    sensitive_type : {"auto", "categorical", "continuous"} or one per column, default="auto"
    missing_attribute : {"raise", "ignore"}, default="raise"
        "ignore" drops the training rows that have no attribute.
    random_state : int, RandomState or None, default=0
        Of the randomised predictions, and of whatever in ``estimator`` has no seed of its own.

    Attributes
    ----------
    estimator_ : the fitted copy, which knows labels and groups by their codes
    """

    __metadata_request__predict = __metadata_request__score = {"sensitive_features": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any,
        *,
        pos_label: Any = None,
        sensitive_type: Any = "auto",
        missing_attribute: str = "raise",
        random_state: Any = 0,
    ) -> None:
        self.estimator, self.pos_label = estimator, pos_label
        self.sensitive_type, self.missing_attribute = sensitive_type, missing_attribute
        self.random_state = random_state

    def __sklearn_clone__(self) -> FairlearnAdapter:
        parameters = clone(self.get_params(deep=False), safe=False)
        return type(self)(**parameters | {"estimator": clone(prefit_frozen(self.estimator))})

    @property
    def needs_attribute(self) -> bool:
        """Whether ``predict`` needs it, as ThresholdOptimizer's does."""
        return takes(self.estimator.predict, "sensitive_features")

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None) -> FairlearnAdapter:
        self._require_attribute(sensitive_features)
        options = self.sensitive_type, self.missing_attribute
        sample = read_sample(X, y, None, sensitive_features, *options)
        assert sample.attribute is not None
        if self.needs_attribute and "continuous" in sample.attribute.types:
            raise ValueError("A model that predicts from the attribute needs groups. Bin it first.")
        self._learn_columns(sample)
        self.classes_, codes = np.unique(sample.y, return_inverse=True)
        self._labels = self.classes_
        if (
            self.pos_label is not None
            and positive_index(self.classes_.tolist(), self.pos_label) == 0
        ):
            self._labels, codes = self.classes_[::-1], len(self.classes_) - 1 - codes
        groups, names = sample.attribute.groups().by_appearance()
        self._groups = list(map(plain_name, names))
        self._attribute_names = sample.attribute.column_names
        self._seed, self._by_row = draw_seed(self.random_state), True

        model = seeded_clone(prefit_frozen(self.estimator), self._seed)
        if hasattr(model, "estimator") and self._labels.tolist() != list(range(len(self._labels))):
            model.estimator = Relabelled(model.estimator, self._labels)
        if self._is_adversarial():
            model.random_state = WholeSeeds(draw_seed(model.random_state))
        known = slice(None) if groups.min() >= 0 else groups >= 0
        with config_context(enable_metadata_routing=False), self._seeded():
            inputs = self._as_it_takes(take_rows(sample.X, known))
            model.fit(inputs, codes[known], sensitive_features=groups[known])
        self.estimator_ = model
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        given: dict[str, Any] = {}
        inputs = self._inputs(X)
        if self.needs_attribute:
            check_same_order(X=X, sensitive_features=sensitive_features)
            given["sensitive_features"] = self._group_codes(as_table(X), sensitive_features)
        if takes(self.estimator_.predict, "random_state"):
            given["random_state"] = RowDraws(inputs, self._seed) if self._by_row else self._seed
        with config_context(enable_metadata_routing=False):
            codes = self.estimator_.predict(self._as_it_takes(inputs), **given)
        return self._labels[np.asarray(codes, int)]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        decisions = self.predict(X, sensitive_features=sensitive_features)
        return accuracy_score(y, decisions, sample_weight=sample_weight)

    def _seeded(self) -> AbstractContextManager[Any]:
        if not self._is_adversarial():
            return nullcontext()
        from skfairdc.running import on_cpu_with_seed  # only this one of the four needs torch

        return on_cpu_with_seed(self._seed)

    def _is_adversarial(self) -> bool:
        return hasattr(self.estimator, "adversary_model")

    def _as_it_takes(self, X: Any) -> Any:
        return np.array(X, dtype=float) if self._is_adversarial() else X

    def _group_codes(self, X: Any, sensitive_features: Any) -> np.ndarray:
        if sensitive_features is None and not self.sensitive_columns_:
            raise ValueError(
                f"{type(self.estimator).__name__} needs sensitive_features to predict. In a "
                'search, score with make_fairness_scorer("accuracy"), or name its column in X.'
            )
        if sensitive_features is None:
            sensitive_features = self.sensitive_columns_
        values = split_named_columns(X, sensitive_features)[1]
        attribute = read_attribute(
            values, "categorical", X.shape[0], column_names=self._attribute_names
        )
        codes, names = attribute.intersections(attribute.edges()).like(self._groups)
        if unknown := names[len(self._groups) :]:
            raise ValueError(
                f"sensitive_features has the groups {unknown[:10]}, which fit never saw."
            )
        return codes


def adapted(estimator: Any, **options: Any) -> Any:
    """The estimator, with one of fairlearn's in an adapter, if it is one or ends in one."""
    if isinstance(estimator, Pipeline):
        (name, last), pipeline = estimator.steps[-1], copy.copy(estimator)
        pipeline.steps = [*estimator.steps[:-1], (name, adapted(last, **options))]
        return pipeline
    theirs = any(kind.__module__.startswith("fairlearn.") for kind in type(estimator).__mro__)
    return FairlearnAdapter(estimator, **options) if theirs else estimator
