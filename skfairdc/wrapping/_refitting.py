"""``correction=False``: one copy of the classifier, fitted to rows that carry the solver's prices.

A row with the label y earns ``worth[y, d] + bonus[y, d]`` from the decision d, with the bonus read
at its inferred groups. Less the least of those, they are weights for it under each label d. Any
classifier that is consistent for the log loss then takes the decision with the greatest expected
gain, as the correction would.
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from skfairdc.inputs import take_rows
from skfairdc.steering import Outcome, Plan, Scores, expected_payoffs, refit
from skfairdc.wrapping._copies import CrossFitted
from skfairdc.wrapping._jobs import logits_of, memberships_of

_MOST_ROUNDS = 7  # with the first fit and the model of the groups, about ten fits on all the rows
# Of a row's label, the share that the first fit's probabilities replace. Prices magnify the noise
# in the labels, and on ACS this won back half of the accuracy that was lost to it.
_SMOOTHING = 0.5


def refitted(copies: CrossFitted, plan: Plan) -> tuple[Any, Plan, Outcome]:
    """The classifier, the plan that it holds by itself, and the evidence."""
    free, job, classes = copies.fit(), copies.job, plan.request.classes
    assert classes is not None
    rows = np.flatnonzero(copies.folds.of_training != 0)
    X, measured = take_rows(job.sample.X, rows), take_rows(plan.measured.sample.X, free.rows)
    memberships = memberships_of(copies.group_estimators, X, [s.shape for s in plan.inferred])
    logits = logits_of(copies.estimators, X, classes)
    one_hot = np.eye(len(classes))[:, plan.training.targets[rows]]
    payoffs = None if plan.training.payoffs is None else plan.training.payoffs[..., rows]

    def weights_under(correction: Any) -> np.ndarray:
        """(labels, rows)."""
        if plan.request.is_of_distributions and correction.gains:
            return softmax(correction(logits + copies.tilt[:, None], memberships), axis=0)
        if plan.request.is_of_distributions:
            return one_hot * np.exp(copies.tilt)[:, None]
        smoothing = _SMOOTHING if correction.gains else 0
        labels = (1 - smoothing) * one_hot + smoothing * np.exp(logits[0])
        return _gains(correction, labels, [each[0] for each in memberships], payoffs)

    def learn(correction: Any) -> tuple[Any, Scores]:
        (model,) = copies.estimators
        if correction.gains or copies.tilt.any() or payoffs is not None:
            table = weights_under(correction) * job.sample.row_weights[rows]
            table *= job.sample.row_weights[rows].sum() / table.sum()
            places, labels = table.T.nonzero()
            targets = np.array(classes, job.targets.dtype)[labels]
            model = job.fit_to(rows[places], targets, table[labels, places])
        outputs = logits_of([model], measured, classes).astype(np.float32)
        return model, Scores(outputs, [], free.scores.folds)

    return refit(free.held_out(plan), plan, learn, _MOST_ROUNDS)


def _gains(correction: Any, labels: np.ndarray, memberships: list[Any], payoffs: Any) -> np.ndarray:
    """(decisions, rows): what each earns beyond the worst one, given the labels' probabilities."""
    bonuses = correction.bonuses(labels, memberships) if correction.gains else 0
    if payoffs is not None:
        gains = expected_payoffs(labels, payoffs) - correction.anchor[:, None] + bonuses
        return gains - gains.min(0)
    gains = correction.worths(labels) + bonuses
    # The threshold's own weights are undone, so that the boundary stays at that probability.
    return (gains - gains.min(0)) * np.exp(correction.anchor)[:, None]
