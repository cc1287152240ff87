"""Rounds of solving and counting, until the counted rates hold.

The inferred groups choose the way, and the real ones how far to go. Each round solves the dual on
the model's own probabilities, and then counts the decisions that result. The counted rates less the
modelled ones are the next round's offsets.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skfairdc.constraints._intervals import Uncertain
from skfairdc.steering._bands import Band
from skfairdc.steering._dual import Dual
from skfairdc.steering._held_out import HeldOut
from skfairdc.steering._requirements import Requirements

# The figures beside the constants of this package are from the worlds of benchmarks/promise.py.
MOST_ROUNDS = 12  # with 4, three times as many fits missed their bound
_USUAL_MISSES = 3  # rounds before the bounds hold; with no end to them, blocks of rows miss more
# A squared standard error of excess is worth a point of accuracy. With no ridge, the true gap among
# 50 groups was a third wider.
_RIDGE = 100
# What a unit of a missed bound is worth in accuracy. A model gives up more only to meet it. At 0.2
# bounds within reach were missed, and at 4 five points were lost on one that was not.
_MISS = 1.0


class _Round(NamedTuple):
    is_missed: bool
    cost: float
    result: Any
    readings: list[Uncertain]


def search(
    held_out: HeldOut,
    requirements: Requirements,
    realise: Callable[[Any], tuple[Any, list[Uncertain]]],
    most_rounds: int = MOST_ROUNDS,
) -> tuple[Any, list[Uncertain]]:
    """The best that ``realise`` makes of the rounds' corrections: a result, and its readings.

    Decisions that flip in blocks keep the rounds from settling, so the last need not be the best.
    """
    result, readings = realise(held_out.blank)
    if not requirements.places or requirements.are_met(readings):
        return result, readings
    rule, dual = held_out.rule(), Dual(held_out.tallies, readings)
    rounds: list[_Round] = []
    caps = np.full(len(requirements.places), 2 * _MISS)  # a gap has two sides
    while True:
        # Where rounds keep missing, the next aims further inside, and may end further inside.
        leeway = max(sum(each.is_missed for each in rounds) - _USUAL_MISSES, 1)
        targets = requirements.targets(readings, leeway)
        excesses = np.array([*requirements.excesses(targets, readings).values()])
        tolerances = np.array([each.tolerance for each in targets.values()])
        is_short = np.array([each.is_short for each in targets.values()])
        bent = requirements.bending(readings)
        is_missed = bool(bent or (excesses > [each.allowance for each in targets.values()]).any())
        cost = _MISS * excesses.max(initial=0) + bent - rule.mean_worth()
        rounds.append(_Round(is_missed, cost, result, readings))
        if len(rounds) > most_rounds or _is_settled(rounds, excesses, tolerances):
            best = min(rounds, key=lambda each: (each.is_missed, each.cost))
            return best.result, best.readings

        bands = requirements.bands(targets, readings, dual)
        rates, errors = dual.rates_and_errors(readings)
        offsets = rates - rule.settle(_aims(readings, bands[: len(caps)], dual))
        spent = dual.solve(rule, offsets, bands, caps, errors, _RIDGE * errors**2)
        # A bound is pursued at any price, unless the rows are too few to show that it holds.
        caps = np.where((spent > caps) & ~is_short, 4 * caps, caps)
        rule.gains = rule.gains_at(dual.prices)
        result, readings = realise(held_out.correction(rule.gains))


def _aims(readings: list[Uncertain], bands: list[tuple[int, Band]], dual: Dual) -> list[np.ndarray]:
    """Where each rate should end: within its band and, if it has a price, at that side of it."""
    aims = [each.rates for each in readings]
    for number, (place, band) in enumerate(bands):
        leaning = aims[place] + np.sign(dual.prices_of(number, place))
        aims[place] = band.clip(leaning, dual.levels_of(place))
    return [np.nan_to_num(each) for each in aims]


def _is_settled(rounds: list[_Round], excesses: np.ndarray, tolerances: np.ndarray) -> bool:
    if len(rounds) == 1 or rounds[-1].is_missed:
        return False
    before, now = rounds[-2:]
    is_tight = bool(((-tolerances <= excesses) & (excesses <= 0)).all())
    return is_tight or (not before.is_missed and now.cost > before.cost - tolerances.min() / 4)
