"""From a configuration and a plan's rows to trained networks, and their out-of-fold scores."""

import copy
import zlib
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from skorch.history import History
from torch import nn

from skfairdc.inputs import is_images, take_rows
from skfairdc.nn.networks import Ensemble
from skfairdc.steering import FOLDS, Decisions, Labelled, Plan, Scores, rows_to_score
from skfairdc.training._checkpoints import loads_a_checkpoint
from skfairdc.training._configuration import Configuration
from skfairdc.training._modules import make_members, make_network
from skfairdc.training._net import train
from skfairdc.training._objective import EnsembleObjective, Objective
from skfairdc.training._penalising import Penalising
from skfairdc.training._rows import Rows
from skfairdc.training._runtime import seeded, training_device
from skfairdc.training._scoring import as_scores, outputs_of, score_members
from skfairdc.training._tickets import Arrays

_GLANCE, _GLANCE_AT_IMAGES = 2000, 200  # rows on which a network is seen to be constant


class Trained(NamedTuple):
    module: Any
    history: Any
    fairness_weight: float
    masks: Arrays | None = None
    search: Arrays | None = None


class Trainer:
    """It trains each network once, however many bounds ask for it.

    ``previous`` is what a warm start carries on from.
    """

    def __init__(
        self,
        configuration: Configuration,
        plan: Plan,
        encoder: Any,
        seed: int,
        previous: Trained | None,
    ) -> None:
        self.configuration, self.plan, self.encoder = configuration, plan, encoder
        self.seed, self.previous, self.n_outputs = seed, previous, plan.request.n_outputs
        self.device = training_device(configuration.device)
        self.penalising = Penalising(plan, configuration.new_penalty)
        self.rows, self.scored = self._encode(plan.training), rows_to_score(plan)
        self.validation = None if plan.validation is None else self._encode(plan.validation)
        self.networks: dict[float, Trained] = {}
        self.single_scores: dict[float, Scores] = {}
        self._ensembles: dict[float, tuple[Trained, Scores]] = {}
        self._n_trainings = 0

    def network(self, weight: float) -> Trained:
        """One network, on all the training rows."""
        if weight not in self.networks:
            with self._seeded():
                if self.previous is None:
                    module = make_network(
                        self.configuration, self.rows, self.n_outputs, self.generator()
                    )
                else:
                    module = copy.deepcopy(self.previous.module)
                self.networks[weight] = self._train(module, Objective, weight, self.rows)
        return self.networks[weight]

    def network_scores(self, weight: float) -> Scores:
        """Its scores on the validation rows; or else those of members, each judged by itself."""
        if self.validation is not None:
            module, inputs = self.network(weight).module, self._measured_inputs()
            return as_scores(outputs_of(module, inputs, self.n_outputs, self.device))
        if weight not in self.single_scores:
            scores = self.ensemble(weight)[1]
            self.single_scores[weight] = Scores(
                scores.out_of_fold(scores.outputs)[None], [], scores.folds
            )
        return self.single_scores[weight]

    def ensemble(self, weight: float) -> tuple[Trained, Scores]:
        """Members that each leave out a fold, or one member if there are validation rows."""
        if weight not in self._ensembles:
            plan = self.plan
            rows = replace(self.rows, cells=plan.inferred_targets(), folds=plan.folds(self.seed))
            with self._seeded():
                module = (
                    self._new_ensemble(rows)
                    if self.previous is None
                    else copy.deepcopy(self.previous.module)
                )
                trained = self._train(module, EnsembleObjective, weight, rows)
            folds = (
                rows.folds
                if plan.validation is None
                else np.zeros(len(plan.validation.sample), int)
            )
            scores = score_members(module, self._measured_inputs(), folds[self.scored], self.device)
            self._ensembles[weight] = trained, scores
        return self._ensembles[weight]

    def is_constant(self, module: nn.Module) -> bool:
        """Whether its predictions hardly vary, on a sample of the training rows."""
        X, targets = self.plan.training.sample.X, self.rows.targets
        size = _GLANCE_AT_IMAGES if is_images(X) else _GLANCE
        picked = np.sort(np.random.default_rng(0).permutation(len(targets))[:size])
        inputs = self.encoder.rows(take_rows(X, picked))
        outputs = outputs_of(module, inputs, self.n_outputs, self.device).T.numpy()
        decisions = Decisions.of(outputs, np.ones(len(picked)), self.plan.request.fixed_anchor())
        return decisions.is_constant(outputs, targets)

    def fingerprint(self) -> int | None:
        """Of what the folds depend on, which a warm start must share."""
        if self.validation is not None:
            return None
        plan, persons = self.plan, self.plan.training.sample.persons
        keys = [*plan.training_codes, self.rows.targets, *([persons.codes] if persons else [])]
        return zlib.crc32(b"".join(key.tobytes() for key in keys))

    def generator(self, stream: int = 0) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed + stream * 2**31)

    def _new_ensemble(self, rows: Rows) -> Ensemble:
        generator, count = self.generator(), FOLDS if self.validation is None else 1
        members = make_members(self.configuration, rows, self.n_outputs, count, generator)
        with torch.no_grad():
            outputs, features = members.eval()(rows.sample())
        shapes = [source.shape for source in self.plan.inferred]
        return Ensemble(members, (*outputs.shape[:2], features.shape[1]), shapes, generator)

    def _encode(self, labelled: Labelled) -> Rows:
        sample, targets, costs = labelled
        attribute, weights = self.penalising.attribute(sample)
        costs, frequencies = (
            None if each is None else (each / each.mean()).astype(np.float32)
            for each in (costs, sample.weights)
        )
        inputs = self.encoder.rows(sample.X)
        return Rows(inputs, targets, attribute, weights, costs, frequencies=frequencies)

    def _measured_inputs(self) -> Any:
        if isinstance(self.scored, slice):
            return (self.rows if self.validation is None else self.validation).inputs
        return self.encoder.rows(take_rows(self.plan.measured.sample.X, self.scored))

    def validation_for_training(self) -> Rows | None:
        """The validation rows, in no member's fold, if they have targets to take a loss on."""
        if self.validation is None or self.validation.targets is None:
            return None
        return replace(self.validation, folds=np.full(len(self.validation), -1))

    def _train(
        self, module: nn.Module, kind: type[Objective], weight: float, rows: Rows
    ) -> Trained:
        configuration, previous, generator = self.configuration, self.previous, self.generator(1)
        history = History() if previous is None else copy.deepcopy(previous.history)
        if previous is not None and configuration.dual_step:
            weight = previous.fairness_weight
        for searching in self._stages(module, rows, generator):
            settings = configuration.settings(len(rows), self.seed, self.device, searching)
            if loads_a_checkpoint(settings):
                self._check_resumption(kind)
            penalty = self.penalising.penalty() if weight or settings.dual_step else None
            objective = kind(penalty, weight, self.n_outputs, configuration.feature_layer)
            objective.prepare(module, rows, generator, self.penalising.names[0] if penalty else ())
            history += train(module, objective, rows, self.validation_for_training(), settings)
        for number, epoch in enumerate(history, 1):
            epoch["epoch"] = number
        masks = configuration.ticket.finish(module) if configuration.ticket else ()
        return Trained(module, history, objective.fairness_weight.item(), *masks)

    def _stages(self, module: nn.Module, rows: Rows, generator: torch.Generator) -> Iterable[bool]:
        """For each training in turn, whether it searches a mask."""
        ticket, previous = self.configuration.ticket, self.previous
        if ticket is None:
            return [False]
        if previous is None:
            return ticket.stages(module, rows.sample(), generator)
        return [
            ticket.resume(module, rows.sample(), generator, previous.masks or {}, previous.search)
        ]

    def _check_resumption(self, kind: type[Objective]) -> None:
        self._n_trainings += 1
        unseeded = kind is EnsembleObjective and self.configuration.random_state is None
        if self._n_trainings > 1 or unseeded:
            raise ValueError(
                "LoadInitState resumes a single training, so not correction=False, a ticket's "
                'variants or a path over weights. Under "auto" it needs a random_state, to deal '
                "the same folds again."
            )

    def _seeded(self) -> Any:
        # The built-in network has no use for the global generator, which threads would share.
        return (
            nullcontext() if self.configuration.module is None else seeded(self.seed, self.device)
        )
