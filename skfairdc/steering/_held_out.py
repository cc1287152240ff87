"""A model's scores on rows that were held out, and what a correction makes of them."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from skfairdc.constraints._intervals import Uncertain
from skfairdc.steering._correction import Correction, Scores, bonuses_of
from skfairdc.steering._known import one_hot
from skfairdc.steering._plan import Plan
from skfairdc.steering._rule import SoftRule
from skfairdc.steering._tally import Tally, read_pool

# The solver finds its way on a sample with this many rows, and this many of the rarer decision in
# each steered cell. How far it goes is counted on all of them. With all rows it took half as long
# again and gained nothing; with no care for cells, 0.7 points were lost on a minority.
_SOLVED_ROWS, _SOLVED_IN_A_CELL = 5000, 100
_CONSTANT = 0.1  # of the targets' variety, below which predictions count as constant


class HeldOut:
    """The ``scores`` of some of a plan's measured ``rows``, with the inferred memberships only.

    It heeds no bound, and so serves every plan with the same ``counting``. If the model was trained
    under the constraints, ``free`` is the same model before that.

    Attributes
    ----------
    blank : Correction
        It moves nothing, and has the operating point.
    start : list of Uncertain
        The readings of the ``tallies`` under that.
    """

    temperature: float | None = None

    def __init__(self, plan: Plan, scores: Scores, rows: Any, free: HeldOut | None) -> None:
        self.plan, self.free, self.rows = plan, free or self, rows
        known = [
            one_hot(plan.measured_codes[place][rows], plan.partitions[place]).astype(np.float32)
            for place in (source.partition for source in plan.sources if source.is_known)
        ]
        self.scores = scores._replace(memberships=[*scores.memberships, *known])
        sample, *parts = plan.measured
        self.targets, costs, self.earnings, self.weights = (
            None if each is None else each[..., rows] for each in (*parts, sample.weights)
        )
        # A model that was refitted under a payoff decides without it.
        self.payoffs = None if plan.request.objective is None else self.earnings
        self.costs = np.ones(len(scores.folds)) if costs is None else costs
        if (rates := plan.sampling_rates) is not None:
            self.weights = sample.row_weights[rows] / rates[rows]
            self.costs = self.costs / rates[rows]
        self.blank = self._blank()
        self._probabilities, self._worths = self._probabilities_and_worths(
            _with_pool(scores.outputs)
        )
        self._memberships = [_with_pool(each) for each in self.scores.memberships]
        self.uncorrected = self.decide(self.blank)
        self.tallies = [self._tally(place) for place in range(len(plan.criteria))]
        self.start = self._count(self.blank)

    def read(self, correction: Any) -> list[Uncertain]:
        """The rates to expect on new rows of the model that predicts: the pool, so corrected."""
        return self.start if correction is self.blank else self._count(correction)

    def _count(self, correction: Any) -> list[Uncertain]:
        decisions = self.uncorrected if correction is self.blank else self.decide(correction)
        return read_pool(self.tallies, decisions, self.scores.folds)

    def decide(self, correction: Any) -> np.ndarray:
        """(members and pool, n)."""
        totals, given = self._worths, (self._probabilities, self._memberships)
        if totals.shape[1] != 2:
            return (totals + correction.bonuses(*given) if correction.gains else totals).argmax(1)
        leads = totals[:, 1:] - totals[:, :1]
        if correction.gains and correction.most_fall is not None:
            leads = leads + np.diff(correction.bonuses(*given), axis=-2)
        elif correction.gains:  # half the work, on the second class's lead alone
            leads = leads + bonuses_of([np.diff(each) for each in correction.gains], *given)
        return (leads[:, 0] > 0).view(np.int8)

    def rule(self) -> SoftRule:
        return SoftRule(self.tallies, *self._sample, self.temperature)

    def correction(self, gains: np.ndarray) -> Any:
        """From the gains of a ``SoftRule``."""
        return replace(self.blank, gains=self.plan.gains_by_source(gains * self.unit))

    def finished(self, correction: Any) -> tuple[Any, np.ndarray, np.ndarray, bool]:
        """The correction to deploy, and what it predicts.

        That is the prediction of each row's own member, whether the pool's was changed, and whether
        the pool is constant.
        """
        decided, rows = self.decide(correction), np.arange(len(self.costs))
        is_chosen = self.plan.request.has_operating_point or self.earnings is not None
        is_constant = are_constant(decided[-1], self.plan.training.targets, is_chosen)
        own = decided[self.scores.folds, rows]
        return correction, own, decided[-1] != self.uncorrected[-1], is_constant

    def selected(self, correction: Any, readings: list[Uncertain]) -> float:
        """The share of new rows that a budget counts."""
        return float(readings[-1].rates.item())

    def out_of_fold(self, correction: Any) -> np.ndarray:
        """The corrected outputs of each row's own member."""
        outputs, *memberships = self._own
        return correction(outputs, memberships)[: outputs.shape[1]]

    @cached_property
    def unit(self) -> float:
        """The usual worth of a right decision, to which the solver's constants are set."""
        if self.payoffs is None:
            return 1.0
        stakes = np.abs(self.payoffs[:, 1] - self.payoffs[:, 0]).mean(0)
        return float(np.average(stakes, weights=self.weights)) or 1.0

    def _blank(self) -> Any:
        request = self.plan.request
        kind = self.payoffs is not None, self._least_stake() if request.is_monotone else None
        blank = Correction([], request.fixed_anchor(), self.plan.tilt, *kind)
        if request.selection_rate is None:
            return blank
        # Under a payoff the anchor is in its units: what a selection must be expected to earn.
        pool = self.scores.outputs.mean(0)
        leads = (
            pool
            if self.payoffs is None
            else expected_payoffs(blank.probabilities(pool), self.payoffs)
        )
        return replace(blank, anchor=self._budget_anchor(leads))

    def _least_stake(self) -> float:
        """By which a sure label raises the second class's lead. A payoff that varies may give 0."""
        if self.payoffs is None:
            return 2.0
        stakes = np.diff(self.payoffs[1] - self.payoffs[0], axis=0)
        return 0.0 if np.ptp(stakes) else float(stakes.min())

    def _budget_anchor(self, outputs: np.ndarray) -> np.ndarray:
        request = self.plan.request
        assert request.selection_rate is not None
        leads = outputs[request.favourable] - outputs[1 - request.favourable]
        return request.anchor(_cut(leads, request.selection_rate, self.weights))

    def _probabilities_and_worths(
        self, outputs: np.ndarray, rows: Any = slice(None)
    ) -> tuple[Any, Any]:
        probabilities = self.blank.probabilities(outputs)
        if self.payoffs is None:
            return probabilities, self.blank.worths(probabilities)
        worths = expected_payoffs(probabilities, self.payoffs[..., rows])
        return probabilities, worths - self.blank.anchor[:, None]

    def _tally(self, place: int) -> Tally:
        plan, partition = self.plan, self.plan.places[place]
        cells = replace(plan.cells(place).take(self.rows), weights=self.weights)
        criterion, decided = plan.criteria[place], self.uncorrected[-1]
        return Tally(criterion, plan.partitions[partition], cells, decided, partition)

    @cached_property
    def _own(self) -> list[np.ndarray]:
        scores = self.scores
        return [scores.out_of_fold(each)[None] for each in (scores.outputs, *scores.memberships)]

    @cached_property
    def _sample(self) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        """The out-of-fold worths, joints and weights of the rows that the solver sees."""
        n_rows, fewest = len(self.costs), np.inf
        for tally, reading in zip(self.tallies, self.start, strict=True):
            rarer = np.minimum(reading.pooled(), 1 - reading.pooled()).max()
            fewest = min(fewest, rarer * tally.sizes[tally.steered].min(initial=n_rows))
        share = max(_SOLVED_ROWS / n_rows, _SOLVED_IN_A_CELL / max(fewest, 1))
        rows = np.flatnonzero(np.random.default_rng([n_rows, 3]).random(n_rows) < share)
        outputs, *memberships = (each[0][..., rows] for each in self._own)
        probabilities, worths = self._probabilities_and_worths(outputs, rows)
        joints = [self.plan.joint(p, probabilities, memberships) for p in range(len(self.tallies))]
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        return worths / self.unit, joints, weights / weights.sum()


def expected_payoffs(probabilities: np.ndarray, payoffs: np.ndarray) -> np.ndarray:
    """Of each decision, from probabilities (..., labels, n) and payoffs (labels, decisions, n)."""
    return np.einsum("...yn,ydn->...dn", probabilities, payoffs)


def are_constant(predictions: np.ndarray, targets: np.ndarray, is_chosen: bool = False) -> bool:
    """Whether they vary far less than the targets. Who chooses how many to select may mean few."""
    if targets.dtype.kind == "f":
        return bool(predictions.std() <= targets.std() * _CONSTANT**2)
    decided, true = (1 - np.bincount(each).max() / len(each) for each in (predictions, targets))
    return bool(decided <= (0 if is_chosen else true * _CONSTANT))


def _with_pool(values: np.ndarray) -> np.ndarray:
    return values if len(values) == 1 else np.concatenate([values, values.mean(0)[None]])


def _cut(leads: np.ndarray, share: float, weights: np.ndarray | None) -> float:
    """The lead above which this share of the rows lies, or as nearly as ties allow."""
    order = np.argsort(-leads)
    descending = leads[order].astype(float)
    sizes = np.ones(len(leads)) if weights is None else weights[order]
    ends = np.flatnonzero(descending[:-1] > descending[1:])
    if not len(ends):
        return float(descending[0])
    last = ends[np.abs(sizes.cumsum()[ends] / sizes.sum() - share).argmin()]
    return float(descending[last : last + 2].mean())
