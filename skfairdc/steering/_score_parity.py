"""Equal distributions of two classes' scores: their log odds are steered as a quantity."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from skfairdc.steering._correction import Scores
from skfairdc.steering._decisions import Decisions
from skfairdc.steering._evidence import Outcome
from skfairdc.steering._held_out import HeldOut, cut
from skfairdc.steering._plan import Plan

_LEAST_COST = 0.02  # on the scale of p(1 − p), or rows in the tails could be moved anywhere
_FITTED_ROWS = 5000


def hold_out(plan: Plan, scores: Scores, rows: Any, free: HeldOut | None = None) -> HeldOut:
    """The scores of some of a plan's measured rows, ready to be measured or steered."""
    is_of_scores = plan.request.is_of_distributions and plan.request.classes is not None
    return (_HeldOutScores if is_of_scores else HeldOut)(plan, scores, rows, free)


class _HeldOutScores(HeldOut):
    def __init__(self, plan: Plan, scores: Scores, rows: Any, free: Any) -> None:
        self.logits = scores.out_of_fold(scores.outputs)
        self.believed = (self if free is None else free).logits
        odds = np.diff(self.believed, axis=0)[0].astype(float)
        self.centre, self.spread = float(odds.mean()), float(odds.std()) or 1.0
        super().__init__(plan, scores, rows, free)
        self.chances, self.class_costs = expit(odds), self.costs
        # A change in log odds adds p(1 − p) times half its square to the log loss.
        costs = self.costs * (self.chances * (1 - self.chances) + _LEAST_COST)
        self.costs = costs / costs.sum()

    def as_steered(self, outputs: np.ndarray) -> np.ndarray:
        return (np.diff(outputs, axis=-2) - self.centre) / self.spread

    def measure(self) -> Outcome:
        return self._of_classes(super().measure())

    def steer(self) -> Outcome:
        return self._of_classes(super().steer())

    def _of_classes(self, outcome: Outcome) -> Outcome:
        """The quantity as log odds again, at the operating point. Neither changes a rank."""
        request, (forecaster, *_) = self.plan.request, self.start
        intercept, slope = self.centre, self.spread
        if outcome.correction.moves_groups or self.free:
            intercept, slope = self._calibration(outcome.out_of_fold[0])
        final, logits = (
            np.array([[0], [1]]) * (intercept + slope * each)
            for each in (forecaster.final(outcome.correction), outcome.out_of_fold)
        )
        anchor = request.fixed_anchor()
        if request.selection_rate is not None:
            leads = final[1] * (2 * request.favourable - 1)
            anchor = request.anchor(cut(leads, request.selection_rate, self.weights))
        decisions, score = Decisions.of(logits, self.class_costs, anchor), None
        merit = 0.0
        if self.targets is not None:
            score = decisions.score(logits, self.targets, self.weights)
            merit = decisions.score(logits, self.targets, self.class_costs)
        changed = decisions.decide(logits) != decisions.decide(self.logits)
        line = np.array([self.centre, self.spread, intercept, slope])
        return outcome._replace(
            correction=replace(outcome.correction, line=line, anchor=anchor),
            changed_share=float(np.average(changed, weights=self.weights)),
            score=score,
            merit=merit,
            out_of_fold=logits - anchor[:, None],
        )

    def _calibration(self, standard: np.ndarray) -> tuple[float, float]:
        """The line along which the corrected scores best match the believed probabilities."""
        rows = slice(None, None, 1 + len(standard) // _FITTED_ROWS)
        values, chances, costs = standard[rows], self.chances[rows], self.class_costs[rows]
        weights = np.r_[(1 - chances) * costs, chances * costs] / costs.mean()
        labels = np.arange(2).repeat(len(values))
        line = LogisticRegression(C=100).fit(np.tile(values, 2)[:, None], labels, weights)
        return line.intercept_.item(), max(line.coef_.item(), self.spread / 100)
