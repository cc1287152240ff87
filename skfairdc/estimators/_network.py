"""What the network estimators share: their parameters, their training and the forward pass."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from skfairdc._threads import serial_numpy
from skfairdc._warnings import warn
from skfairdc.estimators._idle import check_promises
from skfairdc.estimators._rules import NETWORK_RULES
from skfairdc.estimators._steered import BaseSteered, DecidingMixin, FitRows
from skfairdc.inputs import (
    ImageEncoder,
    Sample,
    Table,
    TableEncoder,
    as_inputs,
    check_parameters,
    draw_seed,
    from_torch,
    is_images,
    read_quantities,
)
from skfairdc.running import default_modes, kept_placed, outputs_of, score_members
from skfairdc.steering import CONSTANT, Labelled, Outcome, Plan, Scores, are_constant, measure
from skfairdc.training import (
    Configuration,
    Rung,
    Trained,
    Trainer,
    plain_encoder,
    summary,
)

_GLANCE, _GLANCE_AT_IMAGES = 2000, 200  # rows on which a network is seen to be constant


# A dataclass writes the constructor that only stores, and lets subclasses add parameters.
@dataclass(kw_only=True, repr=False, eq=False)
class BaseNetwork(BaseSteered):
    fairness_weight: Any = "auto"
    max_gap: float = 0.02
    agg: str = "max"
    confidence: float | None = None
    correction: bool | str = True
    cv: Any = "auto"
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

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), NETWORK_RULES)
        check_promises(self)

    def _needs_groups(self) -> bool:
        return super()._needs_groups() and self._is_penalised()

    def _is_penalised(self) -> bool:
        return self.fairness_weight != 0 or self.dual_step != 0

    def _learn_from(self, sample: Sample) -> None:
        if self.warm_start and self.__sklearn_is_fitted__():
            self._inputs(sample.X)
            return
        self._forget("module_")  # a fit that fails must not leave parts of two models
        self._learn_columns(sample)
        targets = self._learn_targets(sample)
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
        if self.encoding:
            return TableEncoder(self.categorical_features)
        return plain_encoder(self.module, X)

    def _inputs(self, X: Any) -> Table:
        if getattr(self.encoder_, "padded", False) and not is_images(X := as_inputs(X)):
            return X  # each batch of texts is padded to a length of its own
        return super()._inputs(X)

    def _train_and_steer(
        self, rows: FitRows, learners: dict[str, Any], always_measures: bool
    ) -> tuple[Plan, Outcome | None]:
        with serial_numpy(), default_modes():
            plan = self._plan(rows, always_measures)
            if plan.design not in learners:
                learners[plan.design] = self._trainer(plan)
            trainer = learners[plan.design]
            # The share that is selected has to be set on rows that the model was not trained on.
            needs_folds = plan.request.selection_rate is not None and plan.validation is None
            self._check_warm_start(plan, trainer, self.fairness_weight == "auto" or needs_folds)
            if self.fairness_weight == "auto":
                trained, outcome = trainer.steer(plan)
            else:
                trained, outcome = self._train_at_weight(
                    trainer, plan, needs_folds, always_measures
                )
        trainer.stages.checkpoints.remove_results()
        past = trainer.previous.history if trainer.previous else []
        self._adopt(trained._replace(history=summary([*past, *trained.history])))
        return plan, outcome

    def _plan(self, rows: FitRows, always_measures: bool) -> Plan:
        # Even a model that keeps no correction is steered through one.
        is_steered, (training, validation, _) = self.fairness_weight == "auto", rows
        request = self._request(correction=is_steered and (self.correction or True))
        is_held_out = validation is not None or request.selection_rate is not None
        if not (self._is_penalised() or is_held_out or always_measures):
            request = replace(request, constraints=())
            training = training._replace(sample=replace(training.sample, attribute=None))
        return Plan(request, training, validation)

    def _trainer(self, plan: Plan) -> Trainer:
        if self.fairness_weight == "auto":
            plan.check_for_steering()
        elif self._is_penalised() and not plan.independence():
            raise ValueError(
                "No penalty serves parity of precision or accuracy, so a numeric "
                'fairness_weight would do nothing. Set fairness_weight="auto".'
            )
        if self._is_penalised():
            plan.warn_of_duplicates()
        previous = self._previous() if self.warm_start and self.__sklearn_is_fitted__() else None
        configuration = Configuration.of(self.get_params(deep=False))
        trainer = Trainer(configuration, plan, self.encoder_, self._seed, previous)
        trainer.choose_rung()
        return trainer

    def _train_at_weight(
        self, trainer: Trainer, plan: Plan, needs_folds: bool, always_measures: bool
    ) -> tuple[Trained, Outcome | None]:
        """Nothing is steered. What holds is measured, if there are rows to measure it on."""
        request, weight, measured = plan.request, self.fairness_weight, None
        if needs_folds:
            measured = trainer.ensemble(weight)
            trained = measured.model
        else:
            trained = trainer.network(weight)
            has_claims = plan.constraints or request.selection_rate
            if has_claims and (plan.validation or always_measures):
                measured = trainer.measured(weight)
        is_by_scores = request.selection_rate is None and request.objective is None
        if is_by_scores and self._is_constant(trained.module, trainer):
            warn(CONSTANT)
        return trained, measure(measured.held_out(plan), plan) if measured else None

    def _is_constant(self, module: nn.Module, trainer: Trainer) -> bool:
        """Whether its predictions hardly vary, on a sample of the training rows."""
        inputs, targets, request = trainer.rows.inputs, trainer.rows.targets, trainer.plan.request
        size = _GLANCE_AT_IMAGES if self._on_images else _GLANCE
        picked = np.sort(np.random.default_rng(0).permutation(len(targets))[:size])
        found = outputs_of(module, inputs, request.n_outputs, trainer.device, places=picked)
        outputs = found.T.numpy()
        if request.n_outputs == 1:
            return are_constant(outputs[0], targets)
        decisions = (outputs - request.fixed_anchor()[:, None]).argmax(0)
        return are_constant(decisions, targets, request.has_operating_point)

    def _check_warm_start(self, plan: Plan, trainer: Trainer, is_ensemble: bool) -> None:
        shapes = [list(source.shape) for source in plan.inferred] if self.correction else []
        design = [plan.validation is None and trainer.cv, shapes] if is_ensemble else []
        rows = plan.fingerprint() if is_ensemble else None
        if trainer.previous is not None and (
            design != self._design or self._rows not in (None, rows)
        ):
            raise ValueError(
                'A fit cannot carry on to or from fairness_weight="auto". Under "auto" it needs '
                "the same constraints, correction, cv and number of groups, and validation rows in "
                "both fits or in neither. Without them, warm_start needs the same rows. Set "
                "warm_start=False to begin afresh."
            )
        self._design: list[Any] = design
        self._rows: int | None = rows

    def _previous(self) -> Trained:
        return Trained(self.module_, self.history_, self.fairness_weight_, Rung(*self._rung))

    def _adopt(self, trained: Trained) -> None:
        self.module_: nn.Module = trained.module
        self.history_: Any = trained.history
        self.fairness_weight_: float = trained.fairness_weight
        self._rung: tuple[Any, ...] = tuple(trained.rung)

    def _pooled_scores(self, X: Table) -> Scores:
        ensemble: Any = self.module_
        inputs, folds = self.encoder_.rows(X), np.zeros(X.shape[0], int)
        return score_members(ensemble, inputs, folds, self.device).pooled()

    def _current_correction(self) -> Any:
        return getattr(self.module_, "correction", None)

    def _with_correction(self, correction: Any) -> Self:
        moved = copy.deepcopy(self)
        moved.module_.correction = moved._predictor().correction = correction
        return moved

    def _predictor(self) -> nn.Module:
        """``module_``, or a faster module with the same outputs."""
        # The built-in network predicts in float64 and by lookups, which are the CPU's.
        return self.module_ if self._network == "mlp" else kept_placed(self.module_, self.device)

    def _forward(self, X: Any, sensitive_features: Any, n_outputs: int) -> Tensor:
        inputs = self.encoder_.rows(self._inputs(X))
        known = self._known_memberships(X, sensitive_features)
        # In float64 a row gets the same answer whichever rows come with it.
        dtype = torch.float64 if self._network == "mlp" else torch.float32
        return outputs_of(self._predictor(), inputs, n_outputs, "cpu", dtype, known).double()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.encoding is not None
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class BaseNetworkClassifier(DecidingMixin, BaseNetwork):
    constraints: Any = "demographic_parity"
    objective: Any = None
    selection_rate: float | None = None
    threshold: float | None = None
    pos_label: Any = None
    class_weight: Any = None

    def _logits(self, X: Any, sensitive_features: Any) -> np.ndarray:
        return self._forward(X, sensitive_features, len(self.classes_)).numpy()


@dataclass(kw_only=True, repr=False, eq=False)
class BaseNetworkRegressor(RegressorMixin, BaseNetwork):
    """The network sees the target in standard deviations, so that λ is free of its unit."""

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The prediction for each row. The attribute is needed only if ``correction="known"``."""
        check_is_fitted(self)
        outputs = self._forward(X, sensitive_features, 1)[:, 0].numpy()
        return outputs * self.target_scale_ + self.target_mean_

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """The R² of ``predict``."""
        predictions = self.predict(X, sensitive_features=sensitive_features)
        return r2_score(from_torch(y), predictions, sample_weight=from_torch(sample_weight))

    def _learn_targets(self, sample: Sample) -> np.ndarray:
        y = read_quantities(sample.y)
        self.target_mean_ = float(np.average(y, weights=sample.weights))
        variance = np.average((y - self.target_mean_) ** 2, weights=sample.weights)
        self.target_scale_ = float(np.sqrt(variance)) or 1.0
        return self._labelled(sample).targets[:, None].astype(float)

    def _labelled(self, sample: Sample) -> Labelled:
        if sample.y is None:
            return Labelled(sample, None, sample.weights)
        standard = (read_quantities(sample.y) - self.target_mean_) / self.target_scale_
        return Labelled(sample, standard.astype(np.float32), sample.weights)
