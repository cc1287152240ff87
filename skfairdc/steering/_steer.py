"""Closing a gap: by multipliers, or by the penalty's weight alone."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skfairdc.steering._held_out import Estimate, HeldOut
from skfairdc.steering._solver import Band, solve

# The band's stiffness is a price in accuracy for each squared standard error of excess. It is
# capped where a usual price, 0.3 of accuracy per gap, leaves an excess of a tenth of a point.
_PRICE, _STIFFEST = 0.01, 300
_MOST_ROUNDS = 8
_SETTLED = 3e-4
_FACTORS = (1, 4, 16, 64, 256, 1024)  # on a gentle weight
_REFINEMENTS = 3


def aim(estimate: Estimate, max_gap: float) -> float:
    """The expected gap to steer to. Nearer the noise, accuracy is lost and hardly any gap."""
    return max(max_gap, 1.5 * estimate.noise)


def find_multipliers(held_out: HeldOut, max_gap: float) -> np.ndarray:
    """The cheapest correction with which the gap expected on new rows meets ``max_gap``."""
    multipliers = np.zeros(held_out.n_multipliers)
    estimate = held_out.estimate(multipliers)
    if max(estimate.gap, estimate.measured) <= max_gap or not held_out.steered.any():
        return multipliers

    chance, precision = _pairs(held_out, estimate.rates)
    width, price, rounds = max_gap, _PRICE, []
    for number in range(_MOST_ROUNDS):
        problem = held_out.problem(multipliers)
        local = problem(multipliers)
        # The solver sees smoothed rates of single members. The offset makes them the final ones.
        offset = estimate.rates - local.rates
        band = Band(np.maximum(width, chance), np.minimum(price * precision, _STIFFEST), offset)
        multipliers, local = solve(problem, band, multipliers, local)
        estimate = held_out.estimate(multipliers)
        missed_by = max(estimate.gap - aim(estimate, max_gap), 5e-4)
        rounds.append(((missed_by, -estimate.gap), multipliers))

        # The next offset makes up for what the solver misjudged, so the band must not. But among
        # many rates some are misjudged anew in each round, which the later bands cover.
        believed = held_out.gap(local.rates + offset)
        surprise = believed - estimate.measured
        room = aim(estimate, max_gap) - (estimate.gap + surprise * (number < _MOST_ROUNDS / 2))
        # Narrower for sampling error; wider only while the measured gap allows; at last firmer.
        gain = np.clip(width / max(believed, 1e-9), 1, 3)
        wanted = min(width + gain * room, max(max_gap, width + gain * (max_gap - believed)))
        if max(abs(wanted - width), abs(surprise)) < max(_SETTLED, estimate.noise / 20):
            break
        width, price = max(wanted, max_gap / 2), price * (4 if wanted < max_gap / 2 else 1)
    # Decisions that flip in blocks keep it from settling, so take the loosest round that holds.
    return min(rounds, key=lambda each: each[0])[1]


def _pairs(held_out: HeldOut, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of groups, the distance that chance explains, and 1 / its variance."""
    sizes, steered = held_out.sizes.clip(1), held_out.steered
    pooled = np.average(rates, axis=1, weights=sizes)[:, None]
    variances = (pooled * (1 - pooled)).clip(0.01) / sizes
    variances = variances[:, :, None] + variances[:, None, :]
    # Among many groups some are far out by chance, and chasing those would wreck the model.
    deviations = ndtri(1 - 1 / steered.sum(1).clip(2))[:, None, None]
    compared = steered[:, :, None] & steered[:, None, :] & ~np.eye(rates.shape[1], dtype=bool)
    return deviations * np.sqrt(variances), compared / variances


def find_weight(held_out_at: Callable[[float], HeldOut], gentle: float, max_gap: float) -> float:
    """The least weight that meets ``max_gap``, or else the one that comes closest.

    Each weight tried is a fit. A constant model is taken only if there is no other.
    """

    def attempt(weight: float) -> _Attempt:
        report = held_out_at(weight).report()
        missed_by = max(report.estimate.gap - aim(report.estimate, max_gap), 0)
        return _Attempt(report.constant, missed_by, weight)

    tried = []
    for factor in _FACTORS:
        tried.append(attempt(gentle * factor))
        if tried[-1].constant or not tried[-1].missed_by:
            break
    for _ in range(_REFINEMENTS):
        best, weights = min(tried), sorted(each.weight for each in tried)
        place = weights.index(best.weight)
        # A gap can pass through 0 and reopen, so a miss looks to both sides.
        for neighbour in weights[max(place - 1, 0) : place + 2 if best.missed_by else place]:
            if neighbour != best.weight:
                tried.append(attempt(math.sqrt(best.weight * neighbour)))
    return min(tried).weight


class _Attempt(NamedTuple):
    """Ordered from the best to the worst."""

    constant: bool
    missed_by: float
    weight: float
