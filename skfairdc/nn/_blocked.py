"""Distance covariance of any two samples, a block of rows at a time, in O(n) memory."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor

from skfairdc.nn._centring import centring
from skfairdc.nn._sorted import GROUP_DISTANCE

_BLOCK_CELLS = 2**18  # 2 MB of float64, which stays in cache
_FEWEST_ROWS = 8


def blocked_covariance(a: Tensor, b: Tensor, weights: Tensor | None, unbiased: bool) -> Tensor:
    """The statistic of ``a`` (n, p) against ``b``: (n, q) floats or (n,) group codes."""
    weights = (a.new_ones(len(a)) if weights is None else weights).double()
    value, slope = _value_and_gradient(a, b, weights, unbiased)
    value = value.to(a.dtype)
    # Terms worth zero hand the finished gradients to autograd, which then holds no block.
    if slope is not None:
        value = value + ((a - a.detach()) * slope).sum()
    if b.requires_grad and (slope := _value_and_gradient(b, a, weights, unbiased)[1]) is not None:
        value = value + ((b - b.detach()) * slope).sum()
    return value


def _value_and_gradient(
    a: Tensor, b: Tensor, weights: Tensor, unbiased: bool
) -> tuple[Tensor, Tensor | None]:
    step = max(_FEWEST_ROWS, _BLOCK_CELLS // len(a))
    starts = range(0, len(a), step)
    distances_a, distances_b = _distances(a, step), _distances(b, step)
    row_sums = torch.empty_like(weights)
    for start in starts:
        row_sums[start : start + step] = distances_b(start) @ weights
    centre, scale = centring(row_sums, weights, unbiased)

    points = _centred(a)
    slope = torch.empty_like(points) if a.requires_grad and torch.is_grad_enabled() else None
    # Points closer than rounding are tied: they have no direction, and pull nowhere.
    rounding = min(torch.finfo(a.dtype).eps, 1e-7) * points.norm(dim=1).max()
    value = weights.new_zeros(())
    for start in starts:
        rows = slice(start, start + step)
        apart = distances_a(start)
        centred = (distances_b(start) - centre).sub_(centre[rows, None]).mul_(weights)
        value += torch.linalg.vecdot(centred, apart) @ weights[rows]
        if slope is not None:
            pull = centred.div_(apart).masked_fill_(apart <= rounding, 0)
            slope[rows] = points[rows] * pull.sum(1, keepdim=True) - pull @ points
    if slope is not None:
        slope = (slope * (2 * scale * weights[:, None])).to(a.dtype)
    return value * scale, slope


def _distances(sample: Tensor, step: int) -> Callable[[int], Tensor]:
    """A function from a start to the distances between the next ``step`` rows and all rows."""
    points = _centred(sample) if sample.is_floating_point() else sample

    @lru_cache(maxsize=1)  # a batch is one block, and is asked for twice
    def block(start: int) -> Tensor:
        rows = points[start : start + step]
        if not points.is_floating_point():
            return (rows[:, None] != points).double().mul_(GROUP_DISTANCE)
        if points.shape[1] == 1:
            return (rows - points.T).abs_()
        # The matrix product loses half the digits, which float64 can spare for float32 points.
        if sample.dtype == torch.float64:
            return torch.cdist(rows, points, compute_mode="donot_use_mm_for_euclid_dist")
        return torch.cdist(rows, points, compute_mode="use_mm_for_euclid_dist")

    return block


def _centred(points: Tensor) -> Tensor:
    points = points.detach().double()
    return points - points[0]
