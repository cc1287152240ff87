"""``correction=False``: one copy of the classifier, fitted to rows that carry the solver's prices.

A row with the label y earns ``worth[y, d] + bonus[y, d]`` from the decision d, with the bonus read
at its inferred groups. Less the least of those, they are weights for it under each label d. Any
classifier that is consistent for the log loss then takes the decision with the greatest expected
gain, as the correction would (Zadrozny, Langford and Abe, 2003).
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from skfairdc.inputs import take_rows
from skfairdc.steering import Outcome, Plan, Scores, refit
from skfairdc.wrapping._copies import CrossFitted
from skfairdc.wrapping._jobs import logits_of, memberships_of

_MOST_ROUNDS = 7  # with the first fit and the model of the groups, about ten fits on all the rows


def refitted(copies: CrossFitted, plan: Plan) -> tuple[Any, Plan, Outcome]:
    """The classifier, the plan that it holds by itself, and the evidence."""
    free, job, classes = copies.fit(), copies.job, plan.request.classes
    assert classes is not None
    rows = np.flatnonzero(copies.folds.of_training != 0)
    X, measured = take_rows(job.sample.X, rows), take_rows(plan.measured.sample.X, free.rows)
    memberships = memberships_of(copies.group_estimators, X, [s.shape for s in plan.inferred])

    def learn(correction: Any) -> tuple[Any, Scores]:
        (model,) = copies.estimators
        if plan.request.is_of_distributions and correction.gains:
            logits = logits_of([model], X, classes) + copies.tilt[:, None]
            table = softmax(correction(logits, memberships), axis=0)
        else:
            table = _gains(correction, plan, rows, memberships)
        if correction.gains or copies.tilt.any() or plan.training.payoffs is not None:
            places, labels = table.T.nonzero()
            weights = table[labels, places] * job.sample.row_weights[rows[places]]
            scale = job.sample.row_weights[rows].sum() / weights.sum()
            model = job.fit_to(
                rows[places], np.array(classes, job.targets.dtype)[labels], scale * weights
            )
        outputs = logits_of([model], measured, classes).astype(np.float32)
        return model, Scores(outputs, [], free.scores.folds)

    return refit(free.held_out(plan), plan, learn, _MOST_ROUNDS)


def _gains(correction: Any, plan: Plan, rows: np.ndarray, memberships: list[Any]) -> np.ndarray:
    """(decisions, rows): what each decision earns beyond the worst one, at the row's own label."""
    labels, payoffs = plan.training.targets[rows], plan.training.payoffs
    one_hot = np.eye(plan.request.n_outputs)[:, labels]
    if plan.request.is_of_distributions:
        return one_hot * np.exp(plan.tilt)[:, None]
    if payoffs is None:
        # Weights that undo the threshold's, so that the boundary stays at that probability.
        gains, undone = correction.worths(one_hot), np.exp(correction.anchor)[:, None]
    else:
        gains, undone = payoffs[labels, :, rows].T - correction.anchor[:, None], 1.0
    if correction.gains:
        gains = gains + correction.bonuses(one_hot, [each[0] for each in memberships])
    return (gains - gains.min(0)) * undone
