"""Meeting the constraints by the penalty's weight alone."""

import math
from collections.abc import Callable
from typing import NamedTuple

from skfairdc.steering._evidence import Outcome

_FACTORS = (1, 4, 16, 64, 256, 1024)  # on a gentle weight
_REFINEMENTS = 3


def find_weight(outcome_at: Callable[[float], Outcome], gentle: float) -> float:
    """The least weight that meets the constraints, or else the one that comes closest.

    Each weight tried is a fit. A constant model is taken only if there is no other.
    """

    def attempt(weight: float) -> _Attempt:
        outcome = outcome_at(weight)
        return _Attempt(outcome.is_constant, outcome.missed_by, weight)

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
