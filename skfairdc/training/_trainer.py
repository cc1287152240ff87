"""From a configuration and a plan's rows to trained networks, and their out-of-fold scores."""

import copy
import itertools
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from skfairdc.inputs import EncodedRows, PixelCache
from skfairdc.nn.networks import Ensemble
from skfairdc.running import (
    LARGE_NETWORK,
    on_cpu_with_seed,
    outputs_of,
    score_members,
    seeded,
    training_device,
)
from skfairdc.steering import (
    USUAL_MEMBERS,
    Fitted,
    Labelled,
    Outcome,
    Plan,
    Scores,
    fit_to_constraints,
    teach,
)
from skfairdc.training._checkpoints import Checkpoints
from skfairdc.training._configuration import Configuration, given
from skfairdc.training._ladder import UNHURRIED, USUAL, Losses, Rung, climb
from skfairdc.training._lessons import LastStep, Lessons
from skfairdc.training._modules import make_members, make_network
from skfairdc.training._penalising import Penalising
from skfairdc.training._rows import Rows
from skfairdc.training._stages import Stages, Trained

# The lengths of the later stages, as shares of the first one's.
_PENALISED, _PRICED = 0.3, 0.6
_ROUNDS = [0.3] * 6  # under prices, for a network whose last layer cannot finish the work


class Trainer:
    """The networks' ``Learner``. ``previous`` is what a warm start carries on from."""

    def __init__(
        self, asked: Configuration, plan: Plan, encoder: Any, seed: int, previous: Trained | None
    ) -> None:
        self.asked, self.plan, self.encoder = asked, plan, encoder
        self.seed, self.previous, self.n_outputs = seed, previous, plan.request.n_outputs
        self._pixels = PixelCache()
        self.penalising = Penalising(plan, asked.new_penalty)
        self.rows = self._encode(plan.training)
        self.validation = None if plan.validation is None else self._encode(plan.validation)
        self.device = training_device(asked.device, self._new_network)
        self.cv = self._cv()
        self.folds = plan.folds(self.cv, seed)
        self.rows = replace(self.rows, cells=plan.inferred_targets(), folds=self.folds.of_training)
        self._shapes = [list(source.shape) for source in plan.inferred]

        # A correction that reads the group is the best there is, and any penalty takes from it.
        # An expected payoff rests on the probabilities, which a penalty would bend.
        is_harmful = plan.request.correction == "known" or plan.request.objective is not None
        is_steered = asked.fairness_weight == "auto"
        self._penalises = is_steered and bool(plan.independence()) and not is_harmful
        self._teaches = is_steered and bool(plan.inferred) and not asked.correction
        later = [_PENALISED] if self._penalises else []
        if self._teaches:
            later += [_PRICED] if self._ends_in_a_layer else _ROUNDS
        self.stages = Stages(
            self.rows,
            self.validation if plan.measured.targets is not None else None,
            self.penalising,
            later,
            Checkpoints(asked, self.rows),
            self.device,
            seed,
            len(previous.history) if previous else 0,
        )
        self._networks: dict[float, Trained] = {}
        self._ensembles: dict[Any, Fitted] = {}
        self._penalised: dict[float, Fitted] = {}

    def choose_rung(self) -> None:
        """The first step of a fit. A warm start stays on the rung that it has."""
        rungs, judge = [self.previous.rung] if self.previous else self.asked.rungs(), self
        if self.plan.measured.targets is None and len(rungs) > 1:
            labelled = Plan(self.plan.request, self.plan.training, None)
            judge = Trainer(self.asked, labelled, self.encoder, self.seed, None)
        rung = climb(rungs, self.rows.inputs.shape, judge._losses_on)
        self.configuration: Configuration = replace(self.asked, rung=rung)

    def _losses_on(self, rung: Rung) -> Losses:
        """The user's callbacks follow only the network that is chosen."""
        configuration = replace(self.asked, rung=rung, callbacks=None, dual_step=0)
        return Losses.of(self.ensemble(0.0, configuration), self.plan.measured)

    def steer(self, plan: Plan) -> tuple[Trained, Outcome]:
        """Members of the caller's own, with the correction that they need."""
        fitted, outcome = fit_to_constraints(self, plan)
        trained = fitted.model._replace(history=self._epochs_run)
        if self._teaches and (outcome.correction.gains or self.asked.max_epochs != "auto"):
            trained, outcome = self._teach(trained, fitted, plan, outcome.correction)
            trained = trained._replace(fairness_weight=fitted.model.fairness_weight)
        trained = trained.inferring([] if self._teaches else self._shapes)
        trained.module.correction = outcome.correction
        return trained, outcome

    def fit(self) -> Fitted:
        return self.ensemble(0.0)

    def tighten(self, free: Fitted, share: float) -> Fitted:
        """Under the penalty. Epochs that the user asked for are spent even if none is needed."""
        weight, tightened = self.penalising.weight_for(share), free
        if self._penalises and (weight or self.asked.max_epochs != "auto"):
            if weight not in self._penalised:
                trained = self._further(free.model, 1, weight)
                scores = self._score(trained.module)
                self._penalised[weight] = Fitted(trained, scores, free.rows, free)
            tightened = self._penalised[weight]
        self._epochs_run = tightened.model.history
        return tightened

    def loosen(self, tightened: Fitted, share: float) -> Fitted:
        trained, free = tightened.model, tightened.free
        if free is None or trained.search is not None:  # nothing lies between two masks
            return tightened
        module = free.model.module.towards(trained.module, share)
        return Fitted(trained._replace(module=module), self._score(module), free.rows, free)

    def _teach(
        self, start: Trained, teacher: Fitted, plan: Plan, correction: Any
    ) -> tuple[Trained, Outcome]:
        """Trained under the solver's prices, and moved in its rounds until the counts hold."""
        taught, held_out = teacher.scores, teacher.held_out(plan)
        if self.validation is not None or not isinstance(teacher.rows, slice):
            taught = score_members(start.module, self.rows.inputs, self.rows.folds, self.device)
        pupil, stages = start, itertools.count(1 + self._penalises)

        def train_on(correction: Any) -> Lessons:
            nonlocal pupil
            lessons = Lessons.of(taught, correction, plan.training.payoffs).weighted_by_doubt()
            pupil = self._further(pupil, next(stages), 0.0, lessons)
            return lessons

        def trained_on(correction: Any) -> tuple[Trained, Scores]:
            if correction.gains:
                train_on(correction)
            return pupil, self._score(pupil.module)._replace(memberships=[])

        if not self._ends_in_a_layer:
            kept, outcome = teach(held_out, plan, trained_on, len(_ROUNDS))
            return kept._replace(history=pupil.history), outcome
        anchor, inputs = train_on(correction).anchor, (self.validation or self.rows).inputs
        last_step = LastStep(pupil.module, inputs, teacher.rows, anchor, self.device)

        def stepped_to(correction: Any) -> tuple[Any, Scores]:
            lessons = Lessons.of(teacher.scores, correction, held_out.payoffs)
            step, outputs = last_step.towards(lessons.values)
            return step, Scores(outputs, [], teacher.scores.folds)

        step, outcome = teach(held_out, plan, stepped_to)
        last_step.take(step, self.rows.sample())
        return pupil, outcome

    @cached_property
    def _ends_in_a_layer(self) -> bool:
        """Whether the members' outputs are those of a linear layer that may be changed freely."""
        if self.asked.ticket:
            return False
        with on_cpu_with_seed(0), torch.no_grad():
            members: Any = make_members(self.asked, self.rows, self.n_outputs, 1, self._generator())
            layers = members.last_layers(self.rows.sample())
        return any(weight.requires_grad for weight, _ in layers)

    def _further(self, start: Trained, stage: int, weight: float, lessons: Any = None) -> Trained:
        with self._seeded():
            module = copy.deepcopy(start.module)
            return self.stages.train(module, self.configuration, weight, start, stage, lessons)

    def network(self, weight: float) -> Trained:
        """One network, on all the training rows; or, unconstrained, the ladder's members as one."""
        has_climbed = self.previous is None and len(self.asked.rungs()) > 1
        if has_climbed and not (weight or self.asked.dual_step):
            trained = self.ensemble(weight).model
            return trained._replace(module=trained.module.members.joined())
        if weight not in self._networks:
            configuration, previous = self.configuration, self.previous
            if configuration.rung == USUAL:  # on a small table, too few steps for an adversary
                configuration = replace(configuration, rung=UNHURRIED)
            with self._seeded():
                module = (
                    copy.deepcopy(previous.module) if previous else self._new_network(configuration)
                )
                self._networks[weight] = self.stages.train(module, configuration, weight, previous)
        return self._networks[weight]

    def measured(self, weight: float) -> Fitted:
        """That network on the validation rows; or else members, each judged by itself."""
        if self.validation is None:
            fitted = self.ensemble(weight)
            outputs = fitted.scores.out_of_fold(fitted.scores.outputs)
        else:
            module, inputs = self.network(weight).module, self.validation.inputs
            outputs = outputs_of(module, inputs, self.n_outputs, self.device).T.numpy()
            outputs = outputs[:, self.folds.scored].copy()
        return Fitted(None, Scores(outputs[None], [], 0 * self.folds.of_scored), self.folds.scored)

    def ensemble(self, weight: float, configuration: Configuration | None = None) -> Fitted:
        """Members that each leave out a fold, or one member if there are validation rows."""
        configuration, previous = configuration or self.configuration, self.previous
        key = weight, configuration.rung, bool(configuration.callbacks), configuration.dual_step
        if key not in self._ensembles:
            with self._seeded():
                start = previous and previous.inferring(self._shapes, self._generator())
                module = start.module if start else self._new_ensemble(configuration)
                trained = self.stages.train(module, configuration, weight, start)
            self._ensembles[key] = Fitted(trained, self._score(module), self.folds.scored)
        return self._ensembles[key]

    def members(self, rung: Rung) -> Ensemble:
        """Unconstrained ones, on this rung, with no row scored."""
        configuration = replace(self.asked, rung=rung)
        return self.stages.train(self._new_ensemble(configuration), configuration, 0.0).module

    def _score(self, ensemble: Any) -> Scores:
        inputs, folds = (self.validation or self.rows).inputs, self.folds
        return score_members(ensemble, inputs, folds.of_scored, self.device, places=folds.scored)

    def _cv(self) -> float:
        """A large module is trained once, and so measured on one fold alone."""
        if self.asked.module is None or self.validation is not None or self.asked.cv != "auto":
            return given(self.asked.cv, USUAL_MEMBERS)
        with on_cpu_with_seed(0):
            size = sum(each.numel() for each in self._new_network().parameters())
        return 1 / USUAL_MEMBERS if size > LARGE_NETWORK else USUAL_MEMBERS

    def _generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed)

    def _new_network(self, configuration: Configuration | None = None) -> nn.Module:
        return make_network(
            configuration or self.asked, self.rows, self.n_outputs, self._generator()
        )

    def _new_ensemble(self, configuration: Configuration) -> Ensemble:
        generator, count = self._generator(), self.folds.n_members
        members = make_members(configuration, self.rows, self.n_outputs, count, generator)
        with torch.no_grad():
            outputs, features = members.eval()(self.rows.sample())
        return Ensemble(members, (*outputs.shape[:2], features.shape[1]), self._shapes, generator)

    def _encode(self, labelled: Labelled) -> Rows:
        sample, targets, costs, _ = labelled
        attribute, weights = self.penalising.attribute(sample)
        costs, frequencies = (
            None if each is None else (each / each.mean()).astype(np.float32)
            for each in (costs, sample.weights)
        )
        inputs, places = self.encoder.rows(self._pixels.serving(sample.X)), np.arange(len(sample))
        if isinstance(inputs, EncodedRows):
            inputs.keep_leading()
        return Rows(
            inputs, targets, attribute, weights, costs, frequencies=frequencies, places=places
        )

    def _seeded(self) -> Any:
        # The built-in network has no use for the global generator, which threads would share.
        return nullcontext() if self.asked.module is None else seeded(self.seed, self.device)
