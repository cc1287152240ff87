"""How far along its last stretch of training a model just meets its constraints."""

from collections.abc import Callable

_STRIDE, _MOST_STRIDES, _MOST_REFINEMENTS = 0.12, 3, 5
_NEAR_ENOUGH = 0.002


def settle(excess: Callable[[float], float], at_start: float) -> float:
    """The least share of the way with no ``excess``, or else the one that has the least.

    The share may be more than 1. Each one that is tried costs a pass over the rows.
    """
    tried = {1.0: excess(1.0)}
    for _ in range(_MOST_STRIDES):
        best = min(tried, key=tried.__getitem__)
        untried = [each for each in (best + _STRIDE, best - _STRIDE) if round(each, 2) not in tried]
        if tried[best] <= 0 or not untried:
            break
        tried[round(untried[0], 2)] = excess(round(untried[0], 2))
    tried[0.0] = at_start
    if min(tried.values()) > 0:
        return min(tried, key=tried.__getitem__)
    for _ in range(_MOST_REFINEMENTS):
        enough = min(share for share, found in tried.items() if found <= 0)
        if tried[enough] > -_NEAR_ENOUGH or not enough:
            break
        short = max(share for share in tried if share < enough)
        # Aimed a little inside, so that a straight line through the two is enough.
        part = (tried[short] + _NEAR_ENOUGH / 2) / (tried[short] - tried[enough])
        between = short + part * (enough - short)
        tried[between] = excess(between)
    return min(share for share, found in tried.items() if found <= 0)
