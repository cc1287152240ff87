"""From scores on rows that were held out, to a correction and its evidence."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from skfairdc.steering._aims import Limits, guards
from skfairdc.steering._correction import Correction, Scores
from skfairdc.steering._decisions import N_BINS, Decisions
from skfairdc.steering._evidence import Outcome, gather_evidence
from skfairdc.steering._forecast import Forecast, Forecaster, Gauge
from skfairdc.steering._known import one_hot
from skfairdc.steering._plan import Plan
from skfairdc.steering._smoothed import Counted, Smoothed, Volume
from skfairdc.steering._steer import Goal, already_holds, steer

# A cell of this many rows is half counted by its real members, and half by the inferred ones.
# Chosen on the worlds of benchmarks/promise.py: with less, a small group's rate flatters.
_HALF_TRUSTED = 15_000
_BUDGET_ROUNDS = 3
# The solver finds its way on a sample with this many rows, and this many in each steered cell. How
# far it goes is measured on all of them.
_SOLVED_ROWS, _SOLVED_IN_A_CELL = 20_000, 3000


def rows_to_score(plan: Plan) -> Any:
    """The measured rows on which a model is steered: all of them, unless they are too many."""
    if (chances := plan.chances()) is None:
        return slice(None)
    # Not a plain seed, whose draws may be the very ones that a simulated X was made of.
    return np.flatnonzero(np.random.default_rng([len(chances), 2]).random(len(chances)) < chances)


class HeldOut:
    """The ``scores`` of some of a plan's measured ``rows``, with the inferred memberships only.

    If the model was trained under the constraints, ``free`` is the same model before that. Its
    probabilities say what a decision costs, and its rates say what would level a group down.
    """

    def __init__(
        self, plan: Plan, scores: Scores, rows: Any, free: "HeldOut | None" = None
    ) -> None:
        self.free = free
        self.plan, request, (sample, targets, costs) = plan, plan.request, plan.measured
        known = [
            one_hot(plan.measured_codes[source.partition][rows], partition).astype(np.float32)
            for source, partition in zip(
                plan.sources[len(plan.inferred) :], plan.known, strict=True
            )
        ]
        scores = scores._replace(outputs=self.as_steered(scores.outputs))
        self.scores = scores._replace(memberships=[*scores.memberships, *known])
        self.targets = None if targets is None else targets[rows]
        self.weights, costs = (
            None if each is None else each[rows] for each in (sample.weights, costs)
        )
        costs = np.ones(len(scores.folds)) if costs is None else costs
        if (chances := plan.chances()) is not None:
            self.weights, costs = sample.row_weights[rows] / chances[rows], costs / chances[rows]
        self.costs, self.outputs = costs / costs.sum(), scores.out_of_fold(scores.outputs)
        n_decisions = N_BINS if request.is_of_distributions else request.n_outputs
        self.cells = [
            replace(plan.cells(place, n_decisions).take(rows), weights=self.weights)
            for place in range(len(plan.criteria))
        ]
        self.memberships = [self.scores.out_of_fold(each) for each in self.scores.memberships]
        self.counted = [self._counted(place) for place in range(len(plan.criteria))]

    def as_steered(self, outputs: np.ndarray) -> np.ndarray:
        """What is corrected, from a model's (..., outputs, n)."""
        return outputs

    def measure(self) -> Outcome:
        """The model as it is, at its operating point."""
        (forecaster, correction, start), goal = self.start, self.goal(lambda gauge: False)
        # Nothing was promised, so nothing is said to be missed.
        return gather_evidence(self, forecaster, goal, correction, start)._replace(messages=[])

    def steer(self) -> Outcome:
        forecaster, correction, start = self.start
        is_corrected = bool(self.plan.request.correction)
        goal, forecast = self.goal(lambda gauge: is_corrected or not gauge.partition.by), start
        if not already_holds(forecaster.gauges, start, goal):
            problem = self._smoothed(forecaster, goal)
            *_, correction, forecast = steer(problem, forecaster, start, goal)
        outcome = gather_evidence(self, forecaster, goal, correction, forecast)
        if correction.moves_groups:
            temperature = forecaster.decisions.temperature(forecast.out_of_fold)
            correction = replace(correction, temperature=temperature)
        return outcome._replace(correction=correction)

    @cached_property
    def start(self) -> tuple[Forecaster, Correction, Forecast]:
        """The model at its operating point, with a correction that moves nothing."""
        request = self.plan.request
        if request.is_of_distributions:
            return self._anchored(np.zeros(1))
        if request.selection_rate is None:
            return self._anchored(request.fixed_anchor())
        leads = (self.outputs[1] - self.outputs[0]) * (2 * request.favourable - 1)
        share = request.selection_rate
        for _ in range(_BUDGET_ROUNDS if len(self.scores.outputs) > 1 else 1):
            started = self._anchored(request.anchor(cut(leads, share, self.weights)))
            # The members' mean selects a little more or less than one member does.
            share += request.selection_rate - started[2].readings[-1].rates.item()
        return started

    def _anchored(self, anchor: np.ndarray) -> tuple[Forecaster, Correction, Forecast]:
        plan, believed = self.plan, (self.free or self).outputs
        decisions = Decisions.of(self.outputs, self.costs, anchor, believed)
        decided = decisions.decide(self.outputs)
        gauges = [
            Gauge(criterion, plan.partitions[place], cells, decided, place)
            for criterion, place, cells in zip(plan.criteria, plan.places, self.cells, strict=True)
        ]
        forecaster = Forecaster(self.scores, decisions, gauges, [c.weights for c in self.counted])
        correction = Correction([], np.zeros(len(anchor)), anchor)
        return forecaster, correction, forecaster(correction)

    def goal(self, can_move: Callable[[Gauge], bool]) -> Goal:
        plan, request, gauges = self.plan, self.plan.request, self.start[0].gauges
        places = [
            place
            for place, gauge in enumerate(gauges[: len(plan.constraints)])
            if gauge.steered.any() and can_move(gauge)
        ]
        firm = {}
        if request.budget():
            share = np.full((1, 1), request.selection_rate)
            firm[len(gauges) - 1] = Limits(share, share)
        elif all(criterion.is_parity for criterion in plan.criteria):
            # A budget or a bound says where the rates are to lie, and then no guard may.
            moved = range(len(gauges)) if self.free else places
            guarded = [place for place in moved if gauges[place].criterion.guarded]
            readings = (self.free or self).start[2].readings
            firm = {place: guards(gauges[place], readings[place]) for place in guarded}
        return Goal(places, firm, request.confidence)

    def _smoothed(self, forecaster: Forecaster, goal: Goal) -> Smoothed:
        plan, gauges, n_outputs = self.plan, forecaster.gauges, len(self.outputs)
        free = []
        for source in plan.sources:
            mask = np.zeros((n_outputs, Correction.n_bases(n_outputs), source.shape[1]), bool)
            # Nothing holds the rates of a cell that is not steered, so it gets no multiplier.
            for place in goal.places:
                if plan.places[place] == source.partition:
                    steered = gauges[place].steered.reshape(
                        gauges[place].cells.shape[0], -1, gauges[place].cells.shape[1]
                    )
                    mask[..., source.columns[steered.any(1).ravel()]] = True
            if n_outputs > 1 and source.is_known:
                mask[:, 1] = False  # the logarithm of a one-hot code says the same again
            if n_outputs > 1 and source.n_labels == 1:
                mask[0, : 3 if n_outputs == 2 else 2] = False  # only differences of logits matter
            free.append(mask)
        is_shifted = any(not gauges[place].partition.by for place in (*goal.places, *goal.firm))
        # With no groups to move, the threshold is what keeps a model from being levelled down.
        is_shifted |= not plan.sources
        shifted = np.arange(n_outputs) > 0
        if plan.request.has_operating_point and n_outputs == 2:
            shifted = np.arange(2) == plan.request.favourable
        free.append(shifted & is_shifted)
        rows = self._solved_rows(gauges)
        decisions, volume = forecaster.decisions.take(rows), None
        is_many = sum(gauges[place].cells.shape[1] for place in goal.places) > 2
        if n_outputs == 2 and is_many and goal.firm and not plan.request.budget():
            volume = self._free_volume(forecaster.decisions, rows)
        memberships = [each[..., rows] for each in self.memberships]
        counted = [
            Counted(kind, cells.take(rows), each[rows]) for kind, cells, each in self.counted
        ]
        return Smoothed(decisions, memberships, free, counted, volume)

    def _solved_rows(self, gauges: Sequence[Gauge]) -> Any:
        n_rows = len(self.costs)
        fewest = min(gauge.sizes[gauge.steered].min(initial=n_rows) for gauge in gauges)
        share = max(_SOLVED_ROWS / n_rows, _SOLVED_IN_A_CELL / fewest)
        if share > 0.8:
            return slice(None)
        return np.flatnonzero(np.random.default_rng([n_rows, 3]).random(n_rows) < share)

    def _free_volume(self, decisions: Decisions, rows: Any) -> Volume:
        """The unconstrained share of the second class, less the noise in the model's intercept."""
        chances, error = softmax(decisions.believed, axis=0)[1], 0.0
        if self.targets is not None:
            spread = self.costs @ (chances * (1 - chances)) + 1e-3
            error = np.clip(self.costs @ (chances - self.targets) / spread, -0.2, 0.2)
        weights = (np.ones(len(chances)) if self.weights is None else self.weights)[rows]
        decided = decisions.decide(decisions.believed[:, rows] - [[0], [error]])
        return Volume(np.average(decided, weights=weights), weights / weights.sum())

    def _counted(self, place: int) -> Counted:
        """The solver counts a small group by the rows that seem to belong to it.

        Shown its real members, it would bend the correction around those very rows, and their rate
        would flatter. The real ones still set how far the correction goes.
        """
        plan, cells = self.plan, self.cells[place]
        weights = (cells.codes[:, None] == np.arange(cells.shape[0] * cells.shape[1])).astype("f4")
        for source, membership in zip(plan.inferred, self.memberships, strict=False):
            if source.partition == plan.places[place] and plan.request.correction != "known":
                rows = np.arange(len(weights))
                seeming = membership[self.targets if source.n_labels > 1 else 0 * rows, :, rows]
                sizes = weights.sum(0)
                is_own = np.bincount(source.columns)[source.columns] == 1
                share = is_own * _HALF_TRUSTED / (_HALF_TRUSTED + sizes + 1e-9)
                weights += (
                    (seeming[:, source.columns] - weights) * share * (cells.codes >= 0)[:, None]
                )
        if self.weights is not None:
            weights *= self.weights[:, None]
        return Counted(plan.criteria[place], cells, weights)


def cut(leads: np.ndarray, share: float, weights: np.ndarray | None) -> float:
    """The lead above which this share of the rows lies, or as nearly as ties allow."""
    order = np.argsort(-leads)
    descending = leads[order].astype(float)
    sizes = np.ones(len(leads)) if weights is None else weights[order]
    ends = np.flatnonzero(descending[:-1] > descending[1:])
    if not len(ends):
        return float(descending[0])
    last = ends[np.abs(sizes.cumsum()[ends] / sizes.sum() - share).argmin()]
    return float(descending[last : last + 2].mean())
