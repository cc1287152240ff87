"""Distance covariance of any two samples, a block of rows at a time, in O(n) memory."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import pad

from skfairdc.nn.functional._centring import centring
from skfairdc.nn.functional._sorted import GROUP_DISTANCE, distance_sums, ranks

_BLOCK_CELLS = 2**17  # 1 MB of float64, which stays in cache
_FEWEST_ROWS = 8

Blocks = Callable[[int], Tensor]  # from a start, to the next rows of an n×n matrix


def blocked_covariance(
    a: Tensor, b: Tensor, weights: Tensor, unbiased: bool
) -> tuple[Tensor, Tensor | None]:
    """The statistic of ``a`` (n, p) against (n, q) floats or (n,) codes, and any gradient."""
    step = max(_FEWEST_ROWS, _BLOCK_CELLS // len(a))
    distances = _distances(a, step)
    centred_rows, scale = _centred_rows(b, weights, unbiased, step)
    points = _from_first(a)
    gradient = torch.empty_like(points) if a.requires_grad and torch.is_grad_enabled() else None
    # Points closer than rounding are tied: they have no direction, and pull nowhere.
    rounding = min(torch.finfo(a.dtype).eps, 1e-7) * points.norm(dim=1).max()
    value, with_ones = weights.new_zeros(()), pad(points, (0, 1), value=1)
    for start in range(0, len(a), step):
        rows = slice(start, start + step)
        apart, centred = distances(start), centred_rows(start)
        value += torch.linalg.vecdot(centred, apart) @ weights[rows]
        if gradient is not None:
            sums = centred.div_(_untied(apart, rounding)) @ with_ones
            gradient[rows] = points[rows] * sums[:, -1:] - sums[:, :-1]
    return value * scale, None if gradient is None else gradient * (2 * scale * weights[:, None])


def _untied(distances: Tensor, rounding: Tensor) -> Tensor:
    if distances.is_cpu:  # where one pass is several times faster, and reading a number is free
        return torch.threshold_(distances, rounding.item(), torch.inf)
    return distances.masked_fill_(distances <= rounding, torch.inf)


def _centred_rows(b: Tensor, weights: Tensor, unbiased: bool, step: int) -> tuple[Blocks, Tensor]:
    """``w_j (b_ij − r_i − r_j)``, and the statistic's scale."""
    if b.is_floating_point():
        distances = lru_cache(maxsize=1)(_distances(b, step))  # one block is asked for twice
        row_sums = torch.empty_like(weights)
        for start in range(0, len(b), step):
            row_sums[start : start + step] = distances(start) @ weights
    else:
        row_sums = distance_sums(b, ranks(b), weights)
    centre, scale = centring(row_sums, weights, unbiased)

    def centred(distances: Tensor, own_centre: Tensor) -> Tensor:
        return (distances - centre).sub_(own_centre[:, None]).mul_(weights)

    def of_points(start: int) -> Tensor:
        return centred(distances(start), centre[start : start + step])

    def of_codes(codes: Tensor, own_centre: Tensor) -> Tensor:
        return centred((codes[:, None] != b).double() * GROUP_DISTANCE, own_centre)

    def of_groups(start: int) -> Tensor:
        codes, own = b[start : start + step], centre[start : start + step]
        if not b.is_cpu:
            return of_codes(codes, own)
        # The rows of one group are all the same.
        codes, group = codes.unique(return_inverse=True)
        own = own.new_empty(len(codes)).index_put_((group,), own)
        return of_codes(codes, own).index_select(0, group)

    return of_points if b.is_floating_point() else of_groups, scale


def _distances(sample: Tensor, step: int) -> Blocks:
    points = _from_first(sample)
    # The matrix product loses half the digits, which float64 can spare for float32 points.
    mode = "donot_use" if sample.dtype == torch.float64 else "use"

    def block(start: int) -> Tensor:
        rows = points[start : start + step]
        if points.shape[1] == 1:
            return (rows - points.T).abs_()
        return torch.cdist(rows, points, compute_mode=f"{mode}_mm_for_euclid_dist")

    return block


def _from_first(points: Tensor) -> Tensor:
    points = points.detach().double()
    return points - points[0]
