"""``correction=False``: the members learn to decide by themselves as they would with prices."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from skfairdc.steering import Fitted, Outcome, Plan, Scores, teach
from skfairdc.training._net import Net

# The shares of the stage's steps that the rounds take. The first has the most to learn.
_ROUNDS = 0.4, 0.2, 0.1, 0.1, 0.1, 0.1


class Lessons:
    """The guide of a stage in which each round of the solver is followed by some training.

    ``taught`` has the teacher's scores on the training rows, and ``score`` gives a module's on the
    measured ones. ``outcome`` is then the evidence about the best round's weights.
    """

    outcome: Outcome

    def __init__(
        self, teacher: Fitted, taught: Scores, plan: Plan, score: Callable[[Any], Scores]
    ) -> None:
        self.teacher, self.taught, self.plan, self.score = teacher, taught, plan, score

    def __call__(self, net: Net) -> dict[str, Any]:
        """The weights to keep."""
        stops = iter(net.steps_.start + np.rint(np.cumsum(_ROUNDS) * len(net.steps_)).astype(int))
        net.criterion_.lasso = 0  # lessons have no noise to be restrained against

        def learn(correction: Any) -> tuple[Any, Scores]:
            scores = self.teacher.scores
            if correction.gains:
                lessons = _lessons(self.taught, correction, self.plan)
                net.criterion_.lessons = torch.from_numpy(lessons).to(net.device)
                net.train_until(int(next(stops)))
                scores = self.score(net.module_.eval())
            return copy.deepcopy(net.module_.state_dict()), scores._replace(memberships=[])

        held_out = self.teacher.held_out(self.plan)
        weights, self.outcome = teach(held_out, self.plan, learn, len(_ROUNDS))
        return weights


def _lessons(scores: Scores, correction: Any, plan: Plan) -> np.ndarray:
    """Probabilities, or a quantity, of shape (members, outputs, training rows).

    Each member learns from its own corrected self, so it still knows nothing of its fold.
    """
    members = zip(scores.outputs, *scores.memberships, strict=True)
    outputs = np.stack(
        [correction(own[None], [g[None] for g in groups]) for own, *groups in members]
    )
    n_outputs, payoffs = plan.request.n_outputs, plan.training.payoffs
    if n_outputs == 1:
        return outputs
    probabilities = softmax(outputs[:, :n_outputs], 1)
    if payoffs is None:
        return probabilities
    # The probability at which the payoff alone gives the second class the same lead.
    leads = payoffs[:, 1] - payoffs[:, 0]
    stakes = leads[1] - leads[0]
    shifts = outputs[:, 2:] / np.where(stakes == 0, np.inf, stakes)
    return (probabilities + shifts * [[-1], [1]]).clip(0, 1).astype(np.float32)
