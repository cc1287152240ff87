"""A training in two stages: freely, and then under the constraints as far as they ask.

The first stage is shared by all plans of one design, and shows what the second one costs.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skfairdc.steering import Outcome, PenaltyGuide, Plan, PriceGuide, Scores, hold_out, settle
from skfairdc.training._callbacks import Guided
from skfairdc.training._configuration import epochs_for
from skfairdc.training._ensemble_objective import EnsembleObjective, PricedObjective
from skfairdc.training._regimes import FIXED
from skfairdc.training._rows import Rows
from skfairdc.training._trainer import Members, Trained, Trainer


class _Stage(NamedTuple):
    """A second stage, with its length and its learning rate as shares of the first's."""

    objective: type[EnsembleObjective]
    length: float
    learning_rate: float
    n_updates: int


_PENALISED = _Stage(EnsembleObjective, 0.3, 0.5, 5)
_PENALISED_ALL_THE_WAY = _Stage(EnsembleObjective, 0.5, 0.5, 8)  # where no correction follows
_PRICED = _Stage(PricedObjective, 1.0, 0.7, 16)
_MOST_PRICED_STAGES = 3  # the later ones only if the constraints are missed
_CLEARLY = 0.003  # of a rate or of accuracy: more than two like models differ by on Adult
_ERROR_OF_A_ROW = 0.3  # in comparing two models, which decide otherwise on a tenth of the rows


def train_to_constraints(trainer: Trainer, plan: Plan) -> tuple[Trained, Outcome]:
    configuration, request = trainer.configuration, plan.request
    if request.correction and configuration.is_prescribed:
        trained, scores, _ = trainer.ensemble(configuration.new_penalty().gentle_weight)
        return trained, hold_out(plan, scores, trainer.scored).steer()
    if request.correction:
        return _TwoStages(trainer, plan, _PENALISED).penalised()
    if request.is_of_distributions:
        return _TwoStages(trainer, plan, _PENALISED_ALL_THE_WAY).penalised()
    return _TwoStages(trainer, plan, _PRICED).priced()


class _TwoStages:
    def __init__(self, trainer: Trainer, plan: Plan, stage: _Stage) -> None:
        self.trainer, self.plan, self.stage = trainer, plan, stage
        self.first = trainer.ensemble(0.0)
        self.free = hold_out(plan, self.first.scores, trainer.scored)
        self.gentle = trainer.configuration.new_penalty().gentle_weight

    def penalised(self) -> tuple[Trained, Outcome]:
        """The penalty's weight follows the out-of-fold gap."""
        trainer, is_corrected = self.trainer, bool(self.plan.request.correction)
        # A correction that reads the group is the best there is, and any penalty takes from it.
        is_known = self.plan.request.correction == "known"
        if is_known or not (guide := PenaltyGuide(self.free, is_corrected)).is_needed:
            return self.first.trained, self.free.steer()

        def update(module: Any, objective: Any) -> None:
            if module is not None:
                weight = guide.update(score(module))
                objective.fairness_weight.fill_(self.gentle * weight)

        if not (is_corrected and guide.key in trainer.guided):
            score = trainer.scorer(guide.rows)
            trainer.guided[guide.key] = self._train(
                self.first, guide.weight, trainer.folded, update
            )
        trained, scores, _ = trainer.guided[guide.key]
        outcome = self._outcome(scores)
        # If it holds, and is as accurate as with no constraint, the plain model cannot be better.
        if abs(outcome.excess) < _CLEARLY and not _is_dearer(outcome, self.free.measure()):
            return trained, outcome
        plain = self.free.steer()
        return (self.first.trained, plain) if _is_better(plain, outcome) else (trained, outcome)

    def priced(self) -> tuple[Trained, Outcome]:
        """The penalty stays gentle, and prices on the decisions follow the out-of-fold rates."""
        trainer, plan, guide = self.trainer, self.plan, PriceGuide(self.free)
        if not guide.is_needed:
            return self.first.trained, self.free.steer()

        def update(module: Any, objective: Any) -> None:
            scores = members.scores if module is None else trainer.score(module)
            objective.charge(guide.update(scores), guide.worth)

        cells = np.column_stack([plan.training_codes[place] for place in plan.places])
        rows, members, tried = replace(trainer.folded, priced=cells), self.first, []
        for _ in range(_MOST_PRICED_STAGES):
            members = self._train(members, 1.0, rows, update)
            tried.append((members.trained, self._outcome(members.scores)))
            if tried[-1][1].excess < _CLEARLY:
                break
        return min(tried, key=lambda each: each[1].excess)

    def _train(
        self, start: Members, weight: float, rows: Rows, update: Callable[[Any, Any], None]
    ) -> Members:
        trainer, stage, configuration = self.trainer, self.stage, self.first.configuration
        searching = bool(configuration.ticket and configuration.ticket.ends_in_a_search)
        before = configuration.settings(len(rows), trainer.seed, trainer.device, searching)
        epochs = max(round(stage.length * before.max_epochs), 1)
        usual = epochs_for(round(stage.length * FIXED.steps), len(rows), before.batch_size, 1)
        if configuration.adapts:
            # A correction finishes what a brief stage leaves. Without one, the guide must settle.
            epochs = (min if self.plan.request.correction else max)(epochs, usual)
        rate = stage.learning_rate * before.learning_rate
        second = replace(configuration, max_epochs=epochs, learning_rate=rate)
        every = max(replace(before, max_epochs=epochs).steps(len(rows)) // stage.n_updates, 1)

        def finish(module: Any, move_to: Callable[[float], None]) -> None:
            """With no correction, the weights themselves must stop at the right place."""

            def excess(share: float) -> float:
                move_to(share)
                return self._outcome(trainer.score(module)).excess

            move_to(settle(excess, self._outcome(start.scores).excess))

        guided = Guided(update, every, None if self.plan.request.correction else finish)
        module, options = copy.deepcopy(start.trained.module), (second, start.trained, [guided])
        with trainer.seeded():
            trained = trainer.train(module, stage.objective, self.gentle * weight, rows, *options)
        return Members(trained, trainer.score(trained.module), second)

    def _outcome(self, scores: Scores) -> Outcome:
        return hold_out(self.plan, scores, self.trainer.scored, self.free).steer()


def _is_better(plain: Outcome, penalised: Outcome) -> bool:
    """Whether the penalty did harm: to the constraints, or else to accuracy."""
    nearer = max(penalised.excess, 0) - max(plain.excess, 0)
    is_overshot = penalised.excess < plain.excess - _CLEARLY
    is_dearer = penalised.merit < plain.merit if is_overshot else _is_dearer(penalised, plain)
    return nearer > _CLEARLY or (nearer > -_CLEARLY and is_dearer)


def _is_dearer(outcome: Outcome, other: Outcome) -> bool:
    doubt = _CLEARLY + _ERROR_OF_A_ROW / math.sqrt(outcome.out_of_fold.shape[1])
    return outcome.merit < other.merit - doubt
