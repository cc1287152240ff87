"""What the solver is asked for: bands with room for sampling error, and guards on each group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from skfairdc.constraints._criterion import Criterion
from skfairdc.constraints._intervals import Uncertain
from skfairdc.steering._forecast import Gauge

# Nearer than this many times the gap that chance alone gives, accuracy is lost and hardly any gap.
_NEAREST_TO_NOISE = 1.5
_NEAREST_IF_CONFIDENT = 1.05
# Of the risk that a confidence allows, the share that sampling error may take. The rest is for
# what the draws leave out: that members are pooled, and that steering has seen the measured rows.
_RISK_OF_SAMPLING = 2 / 3
_MOST_ERRORS = 6  # standard errors of margin
_LEAST_UNIT = 0.002
_MOST_GUARD_SLACK = 0.01


class Aim(NamedTuple):
    """The value to steer a criterion to, on the scale on which less is better."""

    criterion: Criterion
    limit: float
    noise: float  # what chance alone gives: on average, or at the confidence asked for
    is_short: bool  # of rows, to tell whether the bound holds

    @classmethod
    def of(cls, criterion: Criterion, reading: Uncertain, confidence: float | None) -> "Aim":
        bound = criterion.worse_if_greater(criterion.bound)
        if not criterion.is_parity:
            return cls(criterion, bound, 0.0, False)
        chance = reading.chance(criterion)
        noise = _summary(chance, confidence)
        nearest = noise * (_NEAREST_TO_NOISE if confidence is None else _NEAREST_IF_CONFIDENT)
        return cls(criterion, max(bound, nearest), noise, nearest > bound)

    def excesses(self, draws: np.ndarray) -> np.ndarray:
        return self.criterion.worse_if_greater(self.criterion.value(draws)) - self.limit


def joint_excess(aims: Sequence[Aim], draws: Sequence[np.ndarray], confidence: Any) -> float:
    """That of the worst of the aims: on average, or at a ``confidence``."""
    count = min(map(len, draws))
    excesses = [aim.excesses(each[:count]) for aim, each in zip(aims, draws, strict=True)]
    return _summary(np.fmax.reduce(excesses), confidence)


def _summary(draws: np.ndarray, confidence: float | None) -> float:
    if confidence is None:
        return float(draws.mean())
    return float(np.quantile(draws, 1 - (1 - confidence) * _RISK_OF_SAMPLING))


def together(aims: Sequence[Aim]) -> list[list[int]]:
    """The sets of aims that must hold at once. One that is short of rows would sway the others."""
    joint = [place for place, aim in enumerate(aims) if not aim.is_short]
    return [joint] * bool(joint) + [[place] for place, aim in enumerate(aims) if aim.is_short]


class Limits(NamedTuple):
    """As a solver's band, for each rate of a gauge: arrays (strata × rates, groups), and gains."""

    low: np.ndarray
    high: np.ndarray
    low_gain: float = 0.0
    high_gain: float = 0.0

    def clip(self, rates: np.ndarray, levels: np.ndarray) -> np.ndarray:
        level = levels[:, None]
        return rates.clip(self.low + self.low_gain * level, self.high + self.high_gain * level)


class Room:
    """Where a criterion's measured rates must lie, for a margin of so many standard errors."""

    def __init__(
        self, gauge: Gauge, reading: Uncertain, levels: np.ndarray, confident: bool
    ) -> None:
        self.criterion, self.levels = gauge.criterion, levels
        self.errors = np.nan_to_num(reading.draws.std(0))
        self.unit, self.floor = self.errors, np.zeros_like(self.errors)
        if gauge.criterion.is_parity:
            # A large group gives way too, since a small one may have no room left to give.
            count = gauge.counted.sum(1, keepdims=True).clip(2)
            typical = np.sqrt(np.square(self.errors).sum(1, keepdims=True) / count)
            self.unit = ((self.errors + typical) / 2).clip(_LEAST_UNIT)
            # Among many groups some are far out by chance, and chasing those would wreck the model.
            self.floor = _furthest_by_chance(gauge) * self.errors / np.sqrt(2) * (not confident)

    def limits(self, n_errors: float) -> Limits:
        kind, bound = self.criterion.kind, self.criterion.bound
        # Under agg="mean", the widest pair may lie further apart than the bound.
        margin = self.unit * (n_errors if self.criterion.agg == "mean" else max(n_errors, 0))
        if kind == "max_gap":
            half = np.maximum(bound / 2 - margin, self.floor)
            return Limits(-half, half, 1, 1)
        if kind == "min_ratio":
            half = (1 - bound) / (1 + bound)  # of the band, as a share of its middle
            margin = np.minimum(margin, half * self.levels[:, None] - self.floor)
            return Limits(margin, -margin, 1 - half, 1 + half)
        unbounded = np.full_like(margin, np.inf)
        if kind == "at_least":
            return Limits(np.minimum(bound + margin, 1), unbounded)
        return Limits(-unbounded, np.maximum(bound - margin, 0))


def _furthest_by_chance(gauge: Gauge) -> np.ndarray:
    """In standard errors, for each rate: how far out one of its groups is likely to lie."""
    return ndtri(1 - 1 / gauge.counted.sum(1, keepdims=True).clip(2))


def limits_that_hold(
    confidence: float | None,
    aims: Sequence[Aim],
    rooms: Sequence[Room],
    readings: Sequence[Uncertain],
    pressures: Sequence[np.ndarray],
) -> list[Limits]:
    """The widest limits with which these aims hold together, if the solver reaches them.

    A rate whose ``pressure`` is not 0 leans on that side of its band, and moves with it.
    """
    errors = [reading.draws - reading.rates for reading in readings]
    leaning = [each.rates + np.sign(p) for each, p in zip(readings, pressures, strict=True)]

    def excess(n_errors: float) -> float:
        pairs = zip(rooms, leaning, errors, strict=True)
        draws = [room.limits(n_errors).clip(rates, room.levels) + e for room, rates, e in pairs]
        return joint_excess(aims, draws, confidence)

    is_mean = any(aim.criterion.agg == "mean" and not aim.is_short for aim in aims)
    least = -0.5 / _LEAST_UNIT if is_mean else 0
    if excess(least) <= 0:
        n_errors = least
    else:
        target = max(excess(_MOST_ERRORS) + 1e-4, 0)
        is_futile = excess(least) <= target
        n_errors = (
            least
            if is_futile
            else brentq(lambda n: excess(n) - target, least, _MOST_ERRORS, xtol=0.01)
        )
    return [room.limits(n_errors) for room in rooms]


def guards(gauge: Gauge, start: Uncertain) -> Limits:
    """Against levelling down: no group may end further out on its own side of the average."""
    criterion, rates = gauge.criterion, start.rates
    guarded = np.isin(np.arange(len(rates)) % len(criterion.hits), criterion.guarded)[:, None]
    sizes = gauge.sizes * gauge.counted
    average = (np.nansum(sizes * rates, axis=1) / sizes.sum(1).clip(1e-30))[:, None]
    errors = start.draws.std(0)
    # Among many small groups, chance alone puts some on the wrong side of the average.
    chance = _furthest_by_chance(gauge) * errors - 2 * _MOST_GUARD_SLACK
    slack = np.maximum(np.minimum(errors, _MOST_GUARD_SLACK), chance)
    low = np.where(guarded & (rates < average), rates - slack, -np.inf)
    return Limits(low, np.where(guarded & (rates > average), rates + slack, np.inf))
