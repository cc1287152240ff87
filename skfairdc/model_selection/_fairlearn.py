"""fairlearn's estimators, made to work in searches and Pipelines."""

import copy
from typing import Any

import numpy as np
import torch
from sklearn import config_context
from sklearn.base import ClassifierMixin, MetaEstimatorMixin
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skfairdc.estimators._fair import BaseFair
from skfairdc.estimators._foreign import seeded_clone, takes
from skfairdc.estimators._sample import read_sample
from skfairdc.inputs import as_table, draw_seed, positive_index, read_attribute, split_named_columns
from skfairdc.training import seeded


class FairlearnAdapter(ClassifierMixin, MetaEstimatorMixin, BaseFair):
    """One of fairlearn's classifiers, with this package's ways, and seeded.

    It requests ``sensitive_features`` under metadata routing, takes the name of a column for it,
    takes any two labels, and predicts the same for the same ``X`` each time.

    Parameters
    ----------
    estimator : classifier
        ExponentiatedGradient, GridSearch, ThresholdOptimizer or AdversarialFairnessClassifier.
    pos_label : label, default=None
        The class that fairlearn sees as 1. By default the later in sorted order.
    sensitive_type : {"auto", "categorical", "continuous"} or one per column, default="auto"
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
        random_state: Any = 0,
    ) -> None:
        self.estimator, self.pos_label = estimator, pos_label
        self.sensitive_type, self.random_state = sensitive_type, random_state

    @property
    def needs_attribute(self) -> bool:
        """Whether ``predict`` needs it, as ThresholdOptimizer's does."""
        return takes(self.estimator.predict, "sensitive_features")

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None) -> "FairlearnAdapter":
        self._require_attribute(sensitive_features)
        sample = read_sample(X, y, None, sensitive_features, self.sensitive_type)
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
        self._groups = {name: code for code, name in enumerate(sample.groups.names)}
        self._seed = draw_seed(self.random_state)

        model = seeded_clone(self.estimator, self._seed)
        if self._is_adversarial():
            model.random_state = _WholeSeeds(draw_seed(model.random_state))
        with config_context(enable_metadata_routing=False), seeded(self._seed, torch.device("cpu")):
            model.fit(self._as_it_takes(sample.X), codes, sensitive_features=sample.groups.codes)
        self.estimator_ = model
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        given: dict[str, Any] = {}
        if takes(self.estimator_.predict, "random_state"):
            given["random_state"] = self._seed
        if self.needs_attribute:
            given["sensitive_features"] = self._group_codes(as_table(X), sensitive_features)
        with config_context(enable_metadata_routing=False):
            codes = self.estimator_.predict(self._as_it_takes(self._inputs(X)), **given)
        return self._labels[np.asarray(codes, int)]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        decisions = self.predict(X, sensitive_features=sensitive_features)
        return accuracy_score(y, decisions, sample_weight=sample_weight)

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
        codes, names = read_attribute(values, "categorical", X).intersections()
        if unknown := [name for name in names if name not in self._groups]:
            raise ValueError(
                f"sensitive_features has the groups {unknown[:10]}, which fit never saw."
            )
        return np.array([self._groups[name] for name in names])[codes]


class _WholeSeeds(np.random.RandomState):
    """fairlearn's adversarial model seeds torch with ``random()``, which would round down to 0."""

    def random(self, size: Any = None) -> Any:
        return self.randint(2**31 - 1) if size is None else super().random(size)


def adapted(estimator: Any, **options: Any) -> Any:
    """The estimator, with one of fairlearn's in an adapter, if it is one or ends in one."""
    if isinstance(estimator, Pipeline):
        (name, last), pipeline = estimator.steps[-1], copy.copy(estimator)
        pipeline.steps = [*estimator.steps[:-1], (name, adapted(last, **options))]
        return pipeline
    theirs = any(kind.__module__.startswith("fairlearn.") for kind in type(estimator).__mro__)
    return FairlearnAdapter(estimator, **options) if theirs else estimator
