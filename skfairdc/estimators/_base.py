"""What all network estimators share: reading the data, training, and the forward pass."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from skfairdc.estimators._fair import VALIDATED, BaseFair
from skfairdc.estimators._fitting import Fitting, Trained
from skfairdc.estimators._parameters import check_parameters
from skfairdc.estimators._scoring import outputs_of
from skfairdc.inputs import (
    ImageEncoder,
    PlainEncoder,
    Sample,
    Table,
    TableEncoder,
    draw_seed,
    is_images,
    read_sample,
    read_validation,
)
from skfairdc.nn import DistanceCovariance, Penalty
from skfairdc.steering import (
    Decisions,
    Report,
    find_multipliers,
    find_weight,
    warn_of_constant,
    warn_of_shortfall,
)
from skfairdc.training import default_modes, serial_numpy


# A dataclass writes the constructor that only stores, and lets subclasses add parameters.
@dataclass(kw_only=True, repr=False, eq=False)
class BaseNetwork(BaseFair, ABC):
    """Subclasses say what the target is, and may change the penalty and what is trained."""

    fairness_weight: Any = "auto"
    max_gap: float = 0.02
    agg: str = "max"
    correction: bool = True
    penalize: str = "predictions"
    feature_layer: str | None = None
    dual_step: float = 0.0
    sensitive_type: Any = "auto"
    missing_attribute: str = "raise"
    categorical_features: Any = "from_dtype"
    encoding: str | None = "auto"
    hidden_layer_sizes: Any = "auto"
    module: Any = None
    augment: Any = None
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

    __metadata_request__fit: ClassVar = VALIDATED
    _is_masked: ClassVar = False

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
        X : DataFrame, array-like or sparse matrix of shape (n, p), or images
            Numbers, text, categories and dates, with or without missing cells. Images are an array
            with the channels first or last, a list of files, or ``ImageFiles``.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), default=None
            Frequencies, in the loss, the penalty and the gap.
        sensitive_features : array-like of shape (n,) or (n, k), str or list of str
            The attribute, or the names of the columns of ``X`` that hold it. Named columns are
            not inputs of the model. Required unless ``fairness_weight=0``.
        X_val, y_val, sensitive_features_val : as above, default=None
            Rows that are not trained on. The gap is steered and measured on them, so they should
            look like the rows to come. Their loss is ``valid_loss`` in ``history_``.
        """
        validation = X_val, y_val, sensitive_features_val
        with serial_numpy(), default_modes():
            self._finish(self._start(X, y, sample_weight, sensitive_features, *validation))
        return self

    def _start(
        self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any, *validation: Any
    ) -> Fitting:
        """Check and encode the data. What this fits is the same for every gap and weight."""
        check_parameters(self.get_params(deep=False))
        if self.penalize == "features" and not self._parity_penalty().needs_features:
            raise ValueError(
                'penalize="features" has no effect on this penalty, which acts on the predictions. '
                'Use penalty="distance_covariance" or "adversarial", or leave penalize as it was.'
            )
        if self._is_penalised():
            self._require_attribute(
                sensitive_features, " For no constraint, set fairness_weight=0."
            )
        sample = read_sample(
            X, y, sample_weight, sensitive_features, self.sensitive_type, self.missing_attribute
        )
        previous = None
        if self.warm_start and self.__sklearn_is_fitted__():
            previous = Trained(self.module_, self.history_, self.fairness_weight_, {})
            self._inputs(sample.X)
        else:
            self._begin_afresh(sample)
        if self._is_penalised():
            self._warn_of_duplicates(sample)
        held_out = read_validation(sample, self._is_penalised(), *validation)
        if held_out is not None:
            self._validation_inputs(held_out)

        fitting = Fitting(self, sample, held_out, self._seed, previous)
        design, rows = fitting.signature()
        if previous is not None and (design != self._design or self._rows not in (None, rows)):
            raise ValueError(
                'A fit cannot carry on to or from fairness_weight="auto". Under "auto" it needs '
                "the same constraints, correction and number of groups, and validation rows in "
                "both fits or in neither. Without them, warm_start needs the same rows. Set "
                "warm_start=False to begin afresh."
            )
        self._design: tuple[int, ...] = design
        self._rows: int | None = rows
        return fitting

    def _begin_afresh(self, sample: Sample) -> None:
        self._forget("module_")  # a fit that fails must not leave parts of two models
        self._learn_columns(sample)
        targets = self._fit_targets(sample)
        self.encoder_ = self._encoder(sample.X).fit(sample.X, targets, sample.row_weights)
        self._network = "given" if callable(self.module) else self.module or "mlp"
        self._seed = draw_seed(self.random_state)

    def _encoder(self, X: Table) -> Any:
        if is_images(X):
            if self.module is None:
                raise ValueError(
                    f'X holds images, of shape {X.shape}. Set module to "resnet18" or your own.'
                )
            return ImageEncoder(standardise=self.encoding is not None)
        if self.module == "resnet18" or self.augment:
            raise ValueError(
                'module="resnet18" and augment are for images, and X is a table. Pass an array of '
                "shape (rows, channels, height, width), or a list of image files."
            )
        return TableEncoder(self.categorical_features) if self.encoding else PlainEncoder()

    def _finish(self, fitting: Fitting) -> Report | None:
        """Train, steer and, given rows to do it on, measure."""
        report: Report | None
        if self.fairness_weight == "auto":
            trained, report = self._steer(fitting)
        else:
            trained, held_out = fitting.network(self.fairness_weight)
            report = None if held_out is None else held_out.report()
            if self._is_penalised() and fitting.is_constant(trained.module):
                warn_of_constant()
        self._adopt(trained)
        self._record(report)
        return report

    def _adopt(self, trained: Trained) -> None:
        self.module_: nn.Module = trained.module
        self.history_: Any = trained.history
        self.fairness_weight_: float = trained.fairness_weight

    def _steer(self, fitting: Fitting) -> tuple[Trained, Report]:
        gentle = self._penalty().gentle_weight
        if self.correction:
            trained, held_out = fitting.ensemble(gentle, correction=True)
            multipliers = find_multipliers(held_out, self.max_gap)
            trained = trained._replace(module=copy.deepcopy(trained.module))
            trained.module.correct(*held_out.correction(multipliers))
            report = held_out.report(multipliers)
        else:
            weight = find_weight(
                lambda each: fitting.ensemble(each, False)[1], gentle, self.max_gap
            )
            trained, held_out = fitting.ensemble(weight, correction=False)
            report = held_out.report()
        warn_of_shortfall(held_out, report, self.max_gap)
        return trained, report

    def _is_penalised(self) -> bool:
        return self.fairness_weight != 0 or self.dual_step != 0

    def _parity_penalty(self) -> Penalty:
        """A new penalty on dependence among all the rows that it is shown."""
        return DistanceCovariance(self.penalize)

    def _penalty(self) -> Penalty:
        return self._parity_penalty()

    def _usual_widths(self) -> tuple[int, ...]:
        return (100,) if self.module == "resnet18" else (32,)

    def _stages(
        self, module: nn.Module, sample: Tensor, generator: torch.Generator
    ) -> Iterator[bool]:
        """Make ``module`` ready for each training in turn, and say if that searches a mask."""
        yield False

    def _resumed_stages(
        self, module: nn.Module, sample: Tensor, generator: torch.Generator
    ) -> Iterator[bool]:
        """The same for a warm start."""
        yield False

    def _settle(self, module: nn.Module) -> dict[str, Any]:
        """Leave the trained ``module`` plain, and return what else ``_adopt`` needs."""
        return {}

    def _conditioning_labels(self) -> list[int] | None:
        """The codes of the labels within which groups are compared; None for parity."""
        return None

    @abstractmethod
    def _decisions(self, targets: np.ndarray, costs: np.ndarray) -> Decisions:
        """How the gap follows from the outputs, for rows with these coded targets."""

    @abstractmethod
    def _fit_targets(self, sample: Sample) -> np.ndarray:
        """Learn how the target is coded, and return it as an (n, k) array for the encoder."""

    @abstractmethod
    def _targets(self, sample: Sample) -> tuple[np.ndarray, np.ndarray | None]:
        """The coded target, and each row's weight in the loss if they differ."""

    @abstractmethod
    def _n_outputs(self) -> int:
        """The width of the network's output."""

    def _predictor(self) -> nn.Module:
        """``module_``, or a faster module with the same outputs."""
        return self.module_

    def _forward(self, X: Any) -> Tensor:
        check_is_fitted(self)
        inputs = self.encoder_.rows(self._inputs(X))
        # In float64 a row gets the same answer whichever rows come with it.
        dtype = torch.float64 if self._network == "mlp" else torch.float32
        return outputs_of(self._predictor(), inputs, self._n_outputs(), self.device, dtype).double()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.encoding is not None
        return tags
