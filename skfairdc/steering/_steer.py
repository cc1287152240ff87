"""The search for the cheapest correction with which the constraints hold on new rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skfairdc.constraints._intervals import Uncertain
from skfairdc.steering._aims import Aim, Limits, Room, joint_excess, limits_that_hold, together
from skfairdc.steering._correction import Correction
from skfairdc.steering._forecast import Forecast, Forecaster, Gauge
from skfairdc.steering._smoothed import Smoothed
from skfairdc.steering._solver import Bands, Local, Solution, fit_levels, solve

# A band's stiffness is a price in accuracy for each squared standard error of excess. It is capped
# where a usual price, 0.3 of accuracy for each unit of a gap, leaves a tenth of a point over.
_PRICE, _STIFFEST = 0.01, 600
_FIRM = 3 * _STIFFEST  # of a budget or a guard, to which the constraints must give way
# Among more bands than this, some are left by chance alone. They share this much stiffness, or the
# solver would give up most of the accuracy to fit their noise.
_MOST_STIFF_BANDS = 64
_MOST_ROUNDS = 10
_SETTLED = 4e-4
_NOISY_MOVE, _MOST_GAIN = 0.01, 5
_FIRM_LEEWAY = 0.004
_DEARER = 10  # times: to bend a firm limit beyond its leeway, than to miss a constraint


class Goal(NamedTuple):
    """The gauges to steer, by their places among a forecaster's; and limits that do not bend."""

    places: list[int]
    firm: dict[int, Limits]
    confidence: float | None


class Round(NamedTuple):
    """Ordered from the best to the worst by its first two fields."""

    missed_by: float
    cost: float
    correction: Correction
    forecast: Forecast


def aims_of(gauges: Sequence[Gauge], forecast: Forecast, goal: Goal) -> list[Aim]:
    readings = forecast.readings
    return [Aim.of(gauges[p].criterion, readings[p], goal.confidence) for p in goal.places]


def excesses(aims: list[Aim], forecast: Forecast, goal: Goal) -> list[float]:
    """For each set of aims that must hold at once."""
    draws = [forecast.readings[place].draws for place in goal.places]
    return [
        joint_excess([aims[i] for i in each], [draws[i] for i in each], goal.confidence)
        for each in together(aims)
    ]


def bending(gauges: Sequence[Gauge], forecast: Forecast, goal: Goal) -> float:
    """What it counts against a model that its rates lie beyond the firm limits and their leeway."""
    beyond = [0.0]
    for place, limits in goal.firm.items():
        rates = forecast.readings[place].rates
        distances = np.maximum(limits.low - rates, rates - limits.high)[gauges[place].steered]
        beyond.append(distances.max(initial=0) - _FIRM_LEEWAY)
    return _DEARER * max(beyond)


def already_holds(gauges: Sequence[Gauge], forecast: Forecast, goal: Goal) -> bool:
    """Even where rows are short, what was measured must be within what was asked."""
    criteria = [(gauges[place].criterion, forecast.readings[place]) for place in goal.places]
    measured = [criterion.excess(criterion.value(reading.rates)) for criterion, reading in criteria]
    expected = excesses(aims_of(gauges, forecast, goal), forecast, goal)
    return max([*measured, *expected, bending(gauges, forecast, goal)]) == 0


def steer(problem: Smoothed, forecaster: Forecaster, start: Forecast, goal: Goal) -> Round:
    """Each round solves the smoothed problem, and then sees what that does to the real rates.

    The difference between the two is the next round's offset. A band that the solver left is
    pushed against by as much again, which is the method of multipliers.
    """
    gauges, forecast = forecaster.gauges, start
    layout = Layout(gauges, goal)
    multipliers = np.zeros(len(problem.scales))
    levels, pushes = layout.first_levels(start.readings), layout.zeros()
    aims = aims_of(gauges, forecast, goal)
    # Doing nothing stands if every round does far worse.
    nothing = max([_FIRM_LEEWAY, *excesses(aims, start, goal)]) + bending(gauges, start, goal)
    response = _Response(np.ones(layout.rate_starts[-1]))
    rounds = [Round(nothing, np.inf, problem.correction(multipliers), start)]
    for _ in range(_MOST_ROUNDS):
        smoothing = problem.decisions.smoothing(problem.corrected(multipliers))
        model = partial(response.of, problem, smoothing)
        first = local = model(multipliers)
        bands = layout.bands(aims, forecast.readings, levels, pushes)
        offsets = layout.flat_rates(forecast.readings) - local.rates
        bands = bands._replace(offset=offsets[bands.rate] + pushes)
        here = Solution(multipliers, fit_levels(local.rates, levels, bands), local)
        multipliers, levels, local = solve(model, bands, here, problem.longest_step)

        correction = problem.correction(multipliers)
        before = forecast
        forecast = forecaster(correction).discounted(start)
        aims, rates = aims_of(gauges, forecast, goal), layout.flat_rates(forecast.readings)
        found = excesses(aims, forecast, goal)
        tolerance = max([_SETTLED, *(aim.noise / 20 for aim in aims)])
        left = np.abs(bands._replace(offset=0 * pushes).excess(rates, levels))
        bent_by = left[layout.is_firm].max(initial=0)
        missed_by, is_bent = max([*found, bent_by - _SETTLED]), bent_by > _FIRM_LEEWAY
        allowed = tolerance * (goal.confidence is None)
        # All rounds that hold rank alike, so that the cheapest of them wins.
        rank = missed_by * (missed_by > allowed) + bending(gauges, forecast, goal)
        previous = rounds[-1]
        rounds.append(Round(rank, local.cost, correction, forecast))

        # While a firm limit is bent, the constraints push no harder, and so give way to it.
        harder = bands.excess(local.rates, levels)
        pushes = np.where(is_bent & ~layout.is_firm, pushes, harder) * layout.is_pushed(aims, found)
        moves = rates - layout.flat_rates(before.readings)
        response, moved = response.seen(local.rates - first.rates, moves), np.abs(moves).max()
        # Where rows are short, the aim is no more exact than their noise.
        slack = max(2 * tolerance, min((aim.noise * aim.is_short for aim in aims), default=0) / 2)
        is_tight = max(found, default=0) > -slack or moved < tolerance
        is_dearer = previous[:2] < rounds[-1][:2]
        if missed_by <= allowed and (is_tight or is_dearer):
            break
    # Decisions that flip in blocks keep it from settling, so take the cheapest round that holds.
    return min(rounds, key=lambda each: each[:2])


def _stiffness(errors: np.ndarray, n_bands: int) -> np.ndarray:
    price = _PRICE * min(_MOST_STIFF_BANDS / n_bands, 1)
    return (price / errors.clip(1e-6) ** 2).clip(max=_STIFFEST)


class _Response(NamedTuple):
    """How many times as far as the smoothed rates the real ones move.

    Where a group is badly inferred that can be two or three, and each round would overshoot.
    """

    gains: np.ndarray

    def of(self, problem: Smoothed, smoothing: float, multipliers: np.ndarray) -> Local:
        local, gains = problem.local(smoothing, multipliers), self.gains
        slopes = gains[:, None] * local.rate_slopes
        return local._replace(rates=gains * local.rates, rate_slopes=slopes)

    def seen(self, expected: np.ndarray, moves: np.ndarray) -> "_Response":
        """After a round. A move that is as small as noise teaches little."""
        factors = (expected * moves + _NOISY_MOVE**2) / (expected**2 + _NOISY_MOVE**2)
        return _Response((self.gains * factors).clip(1, _MOST_GAIN))


class Layout:
    """Where each gauge's rates lie among the solver's, and its bands among all bands."""

    def __init__(self, gauges: Sequence[Gauge], goal: Goal) -> None:
        self.gauges, self.goal = gauges, goal
        self.owners = [*goal.places, *goal.firm]  # the gauge of each run of bands
        self.masks = [gauges[place].steered for place in self.owners]
        self.rate_starts = np.cumsum([0, *(gauge.sizes.size for gauge in gauges)])
        self.level_starts = np.cumsum([0, *(len(gauge.sizes) for gauge in gauges)])
        self.runs = np.repeat(np.arange(len(self.masks)), [mask.sum() for mask in self.masks])
        self.is_firm = self.runs >= len(goal.places)

    def zeros(self) -> np.ndarray:
        return np.zeros(len(self.runs))

    def flat_rates(self, readings: Sequence[Uncertain]) -> np.ndarray:
        return np.nan_to_num(np.concatenate([each.rates.ravel() for each in readings]))

    def first_levels(self, readings: Sequence[Uncertain]) -> np.ndarray:
        return np.concatenate([each.pooled()[:, 0] for each in readings])

    def is_pushed(self, aims: list[Aim], excesses: list[float]) -> np.ndarray:
        """Where rows are short, a band is pushed against only while its looser aim is missed."""
        pushed = np.ones(len(self.owners), bool)
        for members, excess in zip(together(aims), excesses, strict=True):
            pushed[members] = excess > 0 or not aims[members[0]].is_short
        return pushed[self.runs]

    def bands(
        self, aims: list[Aim], readings: Sequence[Uncertain], levels: np.ndarray, pushes: np.ndarray
    ) -> Bands:
        goal, rooms, pressures = self.goal, [], []
        by_gauge = np.split(levels, self.level_starts[1:-1])
        for run, place in enumerate(goal.places):
            confident = goal.confidence is not None and not aims[run].is_short
            rooms.append(Room(self.gauges[place], readings[place], by_gauge[place], confident))
            pressures.append(np.zeros(self.masks[run].shape))
            pressures[-1][self.masks[run]] = pushes[self.runs == run]
        limits: dict[int, Limits] = dict(enumerate(goal.firm.values(), len(goal.places)))
        steered = [readings[place] for place in goal.places]
        for runs in together(aims):
            parts: Any = ([each[run] for run in runs] for each in (aims, rooms, steered, pressures))
            limits.update(zip(runs, limits_that_hold(goal.confidence, *parts), strict=True))

        columns = []
        for run, (place, mask) in enumerate(zip(self.owners, self.masks, strict=True)):
            is_firm = run >= len(rooms)
            stiffness = _FIRM if is_firm else _stiffness(rooms[run].errors, mask.sum())
            positions = np.arange(mask.size).reshape(mask.shape)
            rate = self.rate_starts[place] + positions
            level = self.level_starts[place] + positions // mask.shape[1]
            fields = np.broadcast_arrays(rate, level, *limits[run], stiffness, 0.0)
            columns.append([field[mask] for field in fields])
        return Bands(*map(np.concatenate, zip(*columns, strict=True)))
