"""The multipliers that bring the groups' rates within a band at the least cost.

It lowers ``cost + Σ stiffness · excess² / 2`` over the pairs of groups, by damped Gauss-Newton
steps. A finite stiffness always has a solution, even where the band cannot be reached.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_MOST_STEPS = 20
_LONGEST_STEP = 2.0
_NEGLIGIBLE = 1e-5  # of cost: a thousandth of a point of accuracy


class Local(NamedTuple):
    """A problem around some multipliers, of which there are m."""

    cost: float
    slope: np.ndarray  # (m,)
    curvature: np.ndarray  # (m, m)
    rates: np.ndarray  # (rates, groups)
    rate_slopes: np.ndarray  # (rates, groups, m)


class Band(NamedTuple):
    """How far apart each pair of groups may be, and how firmly: (rates, groups, groups) each."""

    width: np.ndarray
    stiffness: np.ndarray
    offset: np.ndarray  # (rates, groups), added to the problem's rates

    def excess(self, rates: np.ndarray) -> np.ndarray:
        rates = rates + self.offset
        return np.maximum(rates[:, :, None] - rates[:, None, :] - self.width, 0)

    def penalty(self, rates: np.ndarray) -> float:
        return np.vdot(self.stiffness, self.excess(rates) ** 2) / 2


def solve(
    problem: Callable[[np.ndarray], Local], band: Band, multipliers: np.ndarray, here: Local
) -> tuple[np.ndarray, Local]:
    """Better multipliers than these, and the problem around them as it is around these."""
    damping = 1e-3
    for _ in range(_MOST_STEPS):
        model = _Model(here, band, damping)
        step = model.minimum()
        current = here.cost + band.penalty(here.rates)
        if current - model.value(step) < _NEGLIGIBLE:
            break
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        there = problem(multipliers + step)
        reached = there.cost + band.penalty(there.rates)
        kept_promise = (current - reached) / (current - model.value(step))
        damping *= 4 if kept_promise < 0.25 else 1 / 3 if kept_promise > 0.75 else 1
        if reached < current:
            multipliers, here = multipliers + step, there
    return multipliers, here


class _Model(NamedTuple):
    """The objective as a function of a step, were the cost quadratic and the rates linear."""

    local: Local
    band: Band
    damping: float

    def value(self, step: np.ndarray) -> float:
        local = self.local
        bend = step @ local.curvature @ step + self.damping * step @ step
        penalty = self.band.penalty(local.rates + local.rate_slopes @ step)
        return local.cost + local.slope @ step + bend / 2 + penalty

    def minimum(self) -> np.ndarray:
        """Newton's method, as the model is convex and quadratic while the same pairs exceed."""
        local, slopes = self.local, self.local.rate_slopes
        flat = slopes.reshape(-1, len(local.slope))
        curvature = local.curvature + self.damping * np.eye(len(local.slope))
        step = np.zeros_like(local.slope)
        value = self.value(step)
        for _ in range(_MOST_STEPS):
            excess = self.band.excess(local.rates + slopes @ step)
            force, links = self.band.stiffness * excess, self.band.stiffness * (excess > 0)
            links = links + links.mT
            pulled = links.sum(2)[..., None] * slopes - links @ slopes
            gradient = local.slope + curvature @ step
            gradient += (force.sum(2) - force.sum(1)).ravel() @ flat
            move = -np.linalg.solve(curvature + flat.T @ pulled.reshape(flat.shape), gradient)
            while -gradient @ move > _NEGLIGIBLE / 100:
                if (lower := self.value(step + move)) < value:
                    break
                move /= 2
            else:
                break
            step, value = step + move, lower
        return step
