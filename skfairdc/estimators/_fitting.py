"""One fit in progress: its encoded rows, and the networks trained on them."""

import copy
import zlib
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from skfairdc.estimators._criterion import Criterion, criterion, inferred_groups
from skfairdc.estimators._folds import FOLDS, deal_folds
from skfairdc.estimators._modules import make_members, make_network
from skfairdc.estimators._recipe import make_recipe
from skfairdc.estimators._scoring import as_scores, outputs_of, score_members
from skfairdc.inputs import Sample, is_images, take_rows
from skfairdc.nn.networks import Ensemble
from skfairdc.steering import HeldOut, Scores, ScoreSet
from skfairdc.training import (
    EnsembleObjective,
    History,
    Objective,
    Recipe,
    Rows,
    loads_a_checkpoint,
    seeded,
    train,
    training_device,
)

_GLANCE, _GLANCE_AT_IMAGES = 2000, 200  # rows


class Trained(NamedTuple):
    module: Any
    history: Any
    fairness_weight: float
    extras: dict[str, Any]


class Fitting:
    """Trains networks for an estimator, each once however many gaps ask for it.

    ``previous`` is what a warm start carries on from.
    """

    def __init__(
        self,
        estimator: Any,
        sample: Sample,
        validation: Sample | None,
        seed: int,
        previous: Trained | None,
    ) -> None:
        self.estimator, self.seed, self.previous = estimator, seed, previous
        self.sample, self.validation = sample, validation
        self.device = training_device(estimator.device)
        self.rows = self._encode(sample)
        self.validation_rows = None if validation is None else self._encode(validation)
        self._trainings = 0
        self.networks: dict[float, Trained] = {}
        self.blind_scores: dict[float, Scores] = {}
        self._ensembles: dict[float, tuple[Trained, HeldOut]] = {}

    def network(self, weight: float) -> tuple[Trained, HeldOut | None]:
        """One network on all rows, measured on the validation rows if they have groups."""
        if weight not in self.networks:
            self.networks[weight] = self._train_network(weight)
        trained, rows = self.networks[weight], self.validation_rows
        if rows is None or self.validation is None or self.validation.attribute is None:
            return trained, None
        outputs = outputs_of(trained.module, rows.inputs, self.estimator._n_outputs(), self.device)
        return trained, self._held_out(as_scores(outputs))

    def _train_network(self, weight: float) -> Trained:
        with self._seeded():
            if self.previous is None:
                module = make_network(self.estimator, self.rows, self.generator())
            else:
                module = copy.deepcopy(self.previous.module)
                weight = self.previous.fairness_weight if self.estimator.dual_step else weight
            return self._train(module, Objective, weight, self.rows, self.validation_rows)

    def ensemble(self, weight: float, correction: bool) -> tuple[Trained, HeldOut]:
        """Members that are each blind to a fold, or one member if there are validation rows."""
        if weight in self._ensembles:
            return self._ensembles[weight]
        estimator = self.estimator
        rows = replace(self.rows, groups=inferred_groups(self.sample), folds=self.folds())
        n_groups = int(rows.groups.max()) + 1 if correction else 0
        measured = self._criterion(n_groups)
        validation = self.validation_rows
        if validation is not None:
            validation = replace(validation, folds=np.full(len(validation), -1))
        with self._seeded():
            if self.previous is None:
                generator = self.generator()
                members = make_members(
                    estimator, rows, FOLDS if validation is None else 1, generator
                )
                with torch.no_grad():
                    outputs, features = members.eval()(rows.sample())
                module = Ensemble(
                    members,
                    (*outputs.shape[:2], features.shape[1]),
                    n_strata=measured.cells.shape[0],
                    n_groups=n_groups,
                    generator=generator,
                )
            else:
                module = copy.deepcopy(self.previous.module)
            trained = self._train(module, EnsembleObjective, weight, rows, validation)
        inputs, folds = (validation or rows).inputs, (validation or rows).folds[measured.rows]
        if len(folds) < inputs.shape[0]:
            inputs = estimator.encoder_.rows((self.validation or self.sample).X[measured.rows])
        scores = score_members(module, inputs, folds, self.device)
        self._ensembles[weight] = trained, HeldOut(scores, measured.decisions, measured.cells)
        return self._ensembles[weight]

    def is_constant(self, module: nn.Module) -> bool:
        """Whether its predictions hardly vary, on a sample of the training rows."""
        size = _GLANCE_AT_IMAGES if is_images(self.sample.X) else _GLANCE
        picked = np.random.default_rng(0).permutation(len(self.rows))[:size]
        picked.sort()
        inputs = self.estimator.encoder_.rows(take_rows(self.sample.X, picked))
        outputs = outputs_of(module, inputs, self.estimator._n_outputs(), self.device)
        decisions = self.estimator._decisions(self.rows.targets[picked], np.ones(len(picked)))
        return decisions.is_constant(outputs.T.numpy())

    def cross_validated(self, weight: float) -> HeldOut:
        """How one network at this weight does on new rows: each member judged by itself."""
        if weight not in self.blind_scores:
            self.blind_scores[weight] = self.ensemble(weight, correction=False)[1].blind
        return self._held_out(self.blind_scores[weight])

    def _held_out(self, scores: Scores) -> HeldOut:
        return HeldOut(ScoreSet(scores, scores, [scores]), *self._criterion(0)[:2])

    def signature(self) -> tuple[tuple[int, ...], int | None]:
        """What a warm start must share: an ensemble's design, and rows that its folds depend on."""
        estimator = self.estimator
        if estimator.fairness_weight != "auto":
            return (), None
        groups, folded = inferred_groups(self.sample), self.validation is None
        parity = estimator._conditioning_labels() is None
        rows = zlib.crc32(groups.tobytes() + self.rows.targets.tobytes()) if folded else None
        return (bool(estimator.correction), parity, folded, int(groups.max())), rows

    def _encode(self, sample: Sample) -> Rows:
        targets, costs = self.estimator._targets(sample)
        attribute, weights = None, sample.frequencies
        if self.estimator._is_penalised():
            attribute = sample.coordinates()
            # A penalty knows only the groups of the training rows.
            known = attribute < len(self.sample.groups.names)
            if attribute.ndim == 1 and not known.all():
                attribute, weights = (
                    attribute * known,
                    known * (1.0 if weights is None else weights),
                )
        return Rows(
            inputs=self.estimator.encoder_.rows(sample.X),
            targets=targets,
            attribute=attribute,
            weights=weights,
            loss_weights=None if costs is None else (costs / costs.mean()).astype(np.float32),
        )

    def _train(
        self,
        module: nn.Module,
        kind: type[Objective],
        weight: float,
        rows: Rows,
        validation: Rows | None,
    ) -> Trained:
        estimator, generator = self.estimator, self.generator(stream=1)
        history = History() if self.previous is None else copy.deepcopy(self.previous.history)
        stages = estimator._stages if self.previous is None else estimator._resumed_stages
        for searching in stages(module, rows.sample(), generator):
            recipe = make_recipe(estimator, len(rows), self.seed, self.device, searching)
            self._check_resumption(recipe, kind)
            active = weight or recipe.dual_step or kind is EnsembleObjective
            penalty = estimator._penalty() if active else None
            objective = kind(penalty, weight, estimator._n_outputs(), estimator.feature_layer)
            objective.prepare(module, rows, generator, self._group_names())
            history += train(module, objective, rows, validation, recipe)
        for number, epoch in enumerate(history, 1):
            epoch["epoch"] = number
        return Trained(module, history, objective.fairness_weight.item(), estimator._settle(module))

    def _group_names(self) -> list[Any]:
        return [] if self.rows.attribute is None else self.sample.sorted_groups.names

    def _check_resumption(self, recipe: Recipe, kind: type[Objective]) -> None:
        self._trainings += 1
        unseeded = kind is EnsembleObjective and self.estimator.random_state is None
        if loads_a_checkpoint(recipe) and (self._trainings > 1 or unseeded):
            raise ValueError(
                "LoadInitState resumes a single training, so not correction=False, a ticket's "
                'variants or a path over weights. Under "auto" it needs a random_state, to deal '
                "the same folds again."
            )

    def _criterion(self, n_groups: int) -> Criterion:
        rows = self.validation_rows or self.rows
        sample = self.validation or self.sample
        return criterion(self.estimator, sample, rows.targets, rows.loss_weights, n_groups)

    def folds(self) -> np.ndarray:
        if self.validation is not None:
            return np.full(len(self.rows), -1)
        return deal_folds(self.rows.targets, self.sample.groups.codes, FOLDS, self.seed)

    def generator(self, stream: int = 0) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed + stream * 2**31)

    def _seeded(self) -> Any:
        # The built-in network has no use for the global generator, which threads would share.
        return nullcontext() if self.estimator.module is None else seeded(self.seed, self.device)
