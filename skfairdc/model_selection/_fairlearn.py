"""fairlearn's estimators, made to work in searches and Pipelines."""

import copy
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn import clone, config_context
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skfairdc.estimators._fair import BaseWrapper
from skfairdc.estimators._foreign import seeded_clone, takes
from skfairdc.inputs import (
    Table,
    as_table,
    check_missing_attribute,
    check_same_order,
    draw_seed,
    plain,
    positive_index,
    read_attribute,
    read_sample,
    split_named_columns,
)
from skfairdc.training import default_modes, seeded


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

    def __sklearn_clone__(self) -> "FairlearnAdapter":
        parameters = clone(self.get_params(deep=False), safe=False)
        return type(self)(**parameters | {"estimator": clone(_prefit_frozen(self.estimator))})

    @property
    def needs_attribute(self) -> bool:
        """Whether ``predict`` needs it, as ThresholdOptimizer's does."""
        return takes(self.estimator.predict, "sensitive_features")

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None) -> "FairlearnAdapter":
        self._require_attribute(sensitive_features)
        check_missing_attribute(self.missing_attribute)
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
        groups, names = sample.groups
        self._groups = [tuple(map(plain, n)) if isinstance(n, tuple) else plain(n) for n in names]
        self._seed, self._by_row = draw_seed(self.random_state), True

        model = seeded_clone(_prefit_frozen(self.estimator), self._seed)
        if hasattr(model, "estimator") and self._labels.tolist() != list(range(len(self._labels))):
            model.estimator = _Relabelled(model.estimator, self._labels)
        if self._is_adversarial():
            model.random_state = _WholeSeeds(draw_seed(model.random_state))
        known = slice(None) if sample.frequencies is None else sample.frequencies > 0
        inputs, on_cpu = self._as_it_takes(sample.X[known]), torch.device("cpu")
        with (
            config_context(enable_metadata_routing=False),
            seeded(self._seed, on_cpu),
            default_modes(),
        ):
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
            given["random_state"] = _RowDraws(inputs, self._seed) if self._by_row else self._seed
        with config_context(enable_metadata_routing=False):
            codes = self.estimator_.predict(self._as_it_takes(inputs), **given)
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
        attribute = read_attribute(values, "categorical", X.shape[0])
        codes, names = attribute.intersections().like(self._groups)
        if unknown := names[len(self._groups) :]:
            raise ValueError(
                f"sensitive_features has the groups {unknown[:10]}, which fit never saw."
            )
        return codes


def _prefit_frozen(model: Any) -> Any:
    """With ``prefit=True``, a copy around a frozen estimator, which a clone leaves fitted."""
    if not getattr(model, "prefit", False) or isinstance(model.estimator, FrozenEstimator):
        return model
    model = copy.copy(model)
    model.estimator = FrozenEstimator(model.estimator)
    return model


class _Relabelled(ClassifierMixin, BaseEstimator):
    """fairlearn speaks of 0 and 1, and the estimator inside it of the user's two ``labels``."""

    def __init__(self, estimator: Any, labels: np.ndarray) -> None:
        self.estimator, self.labels = estimator, labels

    def fit(self, X: Any, y: Any, **parameters: Any) -> "_Relabelled":
        self.estimator = clone(self.estimator).fit(X, self.labels[np.asarray(y, int)], **parameters)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self.estimator, "classes_")

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(2)

    def predict(self, X: Any) -> np.ndarray:
        return (self.estimator.predict(X) == self.labels[1]).astype(int)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator.predict_proba(X)[:, :: self._direction()]

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self.estimator.decision_function(X) * self._direction()

    def _direction(self) -> int:
        return 1 if self.estimator.classes_[1] == self.labels[1] else -1


class _RowDraws(np.random.RandomState):
    """Gives each row a uniform number that follows from its values and the seed."""

    def __init__(self, X: Table, seed: int) -> None:
        super().__init__(seed)
        if isinstance(X, pd.DataFrame):
            X = X.astype({name: float for name, dtype in X.dtypes.items() if dtype.kind in "biuf"})
        elif not isinstance(X, np.ndarray):
            X = X @ self.random_sample(X.shape[1])  # a sparse row, as one number
        hashes = pd.util.hash_pandas_object(pd.DataFrame(X), index=False)
        salts = hashes.groupby(hashes.to_numpy()).cumcount().to_numpy(np.uint64) + (seed << 32)
        self.draws = pd.util.hash_array(hashes.to_numpy() ^ salts) / 2.0**64

    def rand(self, *shape: Any) -> Any:
        return self.draws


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
