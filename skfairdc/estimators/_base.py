"""What all network estimators share: reading the data, training, and the forward pass."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn

from skfairdc.estimators._modules import own_copy
from skfairdc.estimators._parameters import check_parameters
from skfairdc.estimators._recipe import make_recipe
from skfairdc.estimators._sample import Sample, read_sample
from skfairdc.inputs import PlainEncoder, Table, TableEncoder, as_table
from skfairdc.nn import MLP
from skfairdc.training import (
    Objective,
    Rows,
    class_logits,
    evaluate,
    seeded,
    threads_for,
    train,
)


# A dataclass writes the constructor that only stores, and lets subclasses add parameters.
@dataclass(kw_only=True, repr=False, eq=False)
class BaseNetwork(BaseEstimator, ABC):
    """Subclasses say what the target is and which penalty applies."""

    fairness_weight: Any = 1.0
    feature_layer: str | None = None
    dual_step: float = 0.0
    sensitive_type: Any = "auto"
    categorical_features: Any = "from_dtype"
    encoding: str | None = "auto"
    hidden_layer_sizes: Any = (64,)
    module: Any = None
    max_epochs: Any = "auto"
    batch_size: Any = "auto"
    learning_rate: Any = "auto"
    weight_decay: Any = "auto"
    optimizer: Any = "adamw"
    lr_schedule: Any = "one_cycle"
    callbacks: Any = None
    device: Any = "cpu"
    warm_start: bool = False
    verbose: int = 0
    random_state: Any = None

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["sensitive_features", "X_val", "y_val", "sensitive_features_val"], True
    )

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
        """Train the network.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n, p)
            Numbers, text, categories and dates, with or without missing cells.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), default=None
            Frequencies, in the loss and in the penalty.
        sensitive_features : array-like of shape (n,) or (n, k), str or list of str
            The attribute, or the names of the columns of ``X`` that hold it. Named columns are
            not inputs of the model. Required unless ``fairness_weight=0``.
        X_val, y_val, sensitive_features_val : as above, default=None
            Rows that are not trained on. Their loss is ``valid_loss`` in ``history_``.
        """
        check_parameters(self.get_params(deep=False))
        penalised = self.fairness_weight != 0 or self.dual_step != 0
        if penalised and sensitive_features is None:
            raise ValueError(
                "fit needs sensitive_features: the attribute's values, or the name of its column "
                "in X. In a Pipeline, turn on metadata routing or pass <step>__sensitive_features. "
                "For a model with no constraint, set fairness_weight=0."
            )
        resume = self.warm_start and self.__sklearn_is_fitted__()
        if not resume:
            vars(self).pop("module_", None)  # a failed fit must not leave half of two models
        sample = read_sample(X, y, sample_weight, sensitive_features, self.sensitive_type)
        validate_data(self, sample.X, reset=not resume, skip_check_array=True)
        self.sensitive_columns_ = sample.sensitive_columns
        if not resume:
            self._fit_encoding(sample)
        rows = self._rows(sample, penalised)
        validation = sample.validation(X_val, y_val, sensitive_features_val, penalised)
        if validation is not None:
            self._inputs(validation.X)
            validation = self._rows(validation, penalised)

        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        weight = self.fairness_weight_ if resume and self.dual_step else self.fairness_weight
        objective = Objective(self._penalty() if penalised else None, weight, self.feature_layer)
        with nullcontext() if self.module is None else seeded(seed):
            module = self.module_ if resume else self._module(rows, seed)
            history = train(module, objective, rows, validation, make_recipe(self, len(rows), seed))
        if resume:
            history[:0] = self.history_
            for number, epoch in enumerate(history, 1):
                epoch["epoch"] = number
        self.module_, self.history_ = module, history
        self.fairness_weight_ = objective.fairness_weight.item()
        return self

    @abstractmethod
    def _fit_targets(self, sample: Sample) -> np.ndarray:
        """Learn how the target is coded, and return it as an (n, k) array for the encoder."""

    @abstractmethod
    def _targets(self, sample: Sample) -> tuple[np.ndarray, np.ndarray | None]:
        """The coded target, and each row's weight in the loss if they differ."""

    @abstractmethod
    def _n_outputs(self) -> int:
        """The width of the network's output."""

    @abstractmethod
    def _penalty(self) -> nn.Module:
        """A new penalty."""

    def _fit_encoding(self, sample: Sample) -> None:
        encoder = TableEncoder(self.categorical_features) if self.encoding else PlainEncoder()
        weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
        self.encoder_ = encoder.fit(sample.X, self._fit_targets(sample), weights)

    def _rows(self, sample: Sample, penalised: bool) -> Rows:
        targets, costs = self._targets(sample)
        return Rows(
            inputs=self.encoder_.rows(sample.X),
            targets=targets,
            attribute=sample.coordinates() if penalised else None,
            weights=sample.weights,
            loss_weights=None if costs is None else (costs / costs.mean()).astype(np.float32),
        )

    def _module(self, rows: Rows, seed: int) -> nn.Module:
        if self.module is not None:
            return own_copy(self.module, torch.from_numpy(rows.inputs[:2]), self._n_outputs())
        hidden = np.atleast_1d(self.hidden_layer_sizes).astype(int).tolist()
        sizes = [rows.inputs.shape[1], *hidden, self._n_outputs()]
        return MLP(sizes, torch.Generator().manual_seed(seed))

    def _inputs(self, X: Any) -> Table:
        """``X`` without the attribute's columns, checked against what ``fit`` saw."""
        X = as_table(X)
        if self.sensitive_columns_ and isinstance(X, pd.DataFrame):
            X = X.drop(columns=self.sensitive_columns_, errors="ignore")
        return validate_data(self, X, reset=False, skip_check_array=True)

    def _forward(self, X: Any) -> Tensor:
        check_is_fitted(self)
        inputs = self.encoder_.rows(self._inputs(X))
        # In float64 a row gets the same answer whichever rows come with it.
        dtype = torch.float64 if self.module is None else torch.float32
        with threads_for(self.module_):
            return evaluate(
                lambda chunk: class_logits(self.module_(chunk.to(dtype))), inputs
            ).double()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.encoding is not None
        return tags
