"""The multipliers that bring some rates within their bands at the least cost.

It lowers ``cost + Σ stiffness · excess² / 2`` by damped Gauss-Newton steps. A finite stiffness
always has a solution, even where the bands cannot be reached.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_MOST_STEPS = 20
# With this many, a step takes a good part of a second, and the next round carries on anyway.
_MANY_SLOPES, _MOST_DEAR_STEPS = 2_000_000, 8
_NEGLIGIBLE = 1e-5  # of cost: a thousandth of a point of accuracy


class Local(NamedTuple):
    """A problem around some multipliers, of which there are m."""

    cost: float
    slope: np.ndarray  # (m,)
    curvature: np.ndarray  # (m, m)
    rates: np.ndarray  # (r,)
    rate_slopes: np.ndarray  # (r, m)


class Bands(NamedTuple):
    """Each asks that ``low + low_gain · level ≤ rate + offset ≤ high + high_gain · level``.

    The groups under a parity constraint share a level, which the solver is free to move. A floor
    or a ceiling has gains of 0. Every field has an entry for each band.
    """

    rate: np.ndarray  # a position in the problem's rates
    level: np.ndarray  # a position in the levels
    low: np.ndarray
    high: np.ndarray
    low_gain: np.ndarray
    high_gain: np.ndarray
    stiffness: np.ndarray
    offset: np.ndarray

    def excess(self, rates: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """How far each rate is above its band, or as a negative number below it."""
        values, level = rates[self.rate] + self.offset, levels[self.level]
        low, high = self.low + self.low_gain * level, self.high + self.high_gain * level
        return values - values.clip(low, np.maximum(low, high))

    def penalty(self, rates: np.ndarray, levels: np.ndarray) -> float:
        return self.stiffness @ self.excess(rates, levels) ** 2 / 2


class Solution(NamedTuple):
    multipliers: np.ndarray
    levels: np.ndarray
    local: Local  # the problem around these multipliers


def solve(
    problem: Callable[[np.ndarray], Local], bands: Bands, start: Solution, longest_step: float
) -> Solution:
    (multipliers, levels, here), damping = start, 1e-3
    for _ in range(_MOST_STEPS if here.rate_slopes.size < _MANY_SLOPES else _MOST_DEAR_STEPS):
        model = _Model(here, levels, bands, damping)
        step = model.minimum()
        current = here.cost + bands.penalty(here.rates, levels)
        if current - model.value(step) < _NEGLIGIBLE:
            break
        step *= longest_step / max(np.abs(step).max(), longest_step)
        move, rise = np.split(step, [len(multipliers)])
        there = problem(multipliers + move)
        # The levels cost nothing, so they are fitted anew to the rates that were really reached.
        best = fit_levels(there.rates, levels + rise, bands)
        reached = there.cost + bands.penalty(there.rates, best)
        kept_promise = (current - reached) / (current - model.value(step))
        damping *= 4 if kept_promise < 0.25 else 1 / 3 if kept_promise > 0.75 else 1
        if reached < current:
            multipliers, levels, here = multipliers + move, best, there
    return Solution(multipliers, levels, here)


def fit_levels(rates: np.ndarray, levels: np.ndarray, bands: Bands) -> np.ndarray:
    fixed = Local(0, np.empty(0), np.empty((0, 0)), rates, np.empty((len(rates), 0)))
    return levels + _Model(fixed, levels, bands, 0).minimum()


class _Model(NamedTuple):
    """The objective as a function of a step, were the cost quadratic and the rates linear.

    A step moves the multipliers, and then the levels.
    """

    local: Local
    levels: np.ndarray
    bands: Bands
    damping: float

    def value(self, step: np.ndarray) -> float:
        local, move = self.local, step[: len(self.local.slope)]
        bend = move @ local.curvature @ move + self.damping * move @ move
        return local.cost + local.slope @ move + bend / 2 + self.bands.penalty(*self._after(step))

    def minimum(self) -> np.ndarray:
        """Newton's method, as the model is convex and quadratic while the same bands are left."""
        local, bands, m = self.local, self.bands, len(self.local.slope)
        step = np.zeros(m + len(self.levels))
        curvature = 1e-6 * np.eye(len(step))  # or a level that no rate presses on has no minimum
        curvature[:m, :m] += local.curvature + self.damping * np.eye(m)
        value = self.value(step)
        for _ in range(_MOST_STEPS):
            excess = bands.excess(*self._after(step))
            out = np.flatnonzero(excess)
            slopes = np.zeros((len(out), len(step)))
            slopes[:, :m] = local.rate_slopes[bands.rate[out]]
            gains = np.where(excess > 0, bands.high_gain, bands.low_gain)
            slopes[np.arange(len(out)), m + bands.level[out]] = -gains[out]
            stiff = slopes.T * bands.stiffness[out]
            gradient = curvature @ step + stiff @ excess[out]
            gradient[:m] += local.slope
            move = -np.linalg.solve(curvature + stiff @ slopes, gradient)
            while -gradient @ move > _NEGLIGIBLE / 100:
                if (lower := self.value(step + move)) < value:
                    break
                move /= 2
            else:
                break
            step, value = step + move, lower
        return step

    def _after(self, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        local, m = self.local, len(self.local.slope)
        return local.rates + local.rate_slopes @ step[:m], self.levels + step[m:]
