"""Distance covariance of scalars against groups, exact in O(n log n).

The gradient is made of signed ranks, ``R[w]_i = Σ_j w_j sign(y_i − y_j)``, which a sort gives.
It needs no autograd, so the same lines run on tensors and on numpy arrays. A CPU takes the
arrays: at the size of a batch the calls are the whole cost, and numpy's are cheaper.
"""

import math

import numpy as np
import torch
from torch import Tensor

from skfairdc.nn.functional._centring import TINY, Array, centring

GROUP_DISTANCE = math.sqrt(2)  # between two one-hot codes


def sorted_covariance(
    scores: Tensor, groups: Tensor, weights: Tensor | None, unbiased: bool
) -> Tensor:
    """The statistic of float ``scores`` against int64 ``groups``, both of shape (n,)."""
    if _suits_numpy(scores):
        values, codes = scores.detach().numpy(), groups.numpy()
        masses = None if weights is None else weights.numpy().astype(float, copy=False)
        if unbiased or np.count_nonzero(codes >> 1):
            pull = gradient(
                values, codes, np.ones(len(codes)) if masses is None else masses, unbiased
            )
        else:
            pull = _two_group_gradient(values, codes, masses)
        by_scores = torch.from_numpy(pull.astype(values.dtype))
    else:
        weights = torch.ones_like(scores) if weights is None else weights
        by_scores = gradient(scores.detach(), groups, weights.double(), unbiased).to(scores.dtype)
    # The statistic is homogeneous of degree one, so it equals ⟨scores, gradient⟩ (Euler).
    return scores.dot(by_scores)


def _suits_numpy(tensor: Tensor) -> bool:
    return tensor.is_cpu


def gradient(scores: Array, groups: Array, weights: Array, unbiased: bool) -> Array:
    """``2 scale w_i Σ_j w_j sign(y_i − y_j) (b_ij − r_i − r_j)``, which is 0 between tied rows."""
    rank, group = ranks(scores), ranks(groups)
    centre, scale = centring(weights.sum() - _sum_by(group, weights)[group], weights, unbiased)
    # Ranked by group and then by score, other groups add what their codes alone would add.
    within = signed_ranks(ranks(group * len(rank) + rank), weights) - signed_ranks(group, weights)
    pull = (1 - centre) * signed_ranks(rank, weights) - signed_ranks(rank, weights * centre)
    return (pull - within) * weights * (2 * GROUP_DISTANCE * scale)


def _two_group_gradient(scores: Array, groups: Array, weights: Array | None) -> Array:
    """The usual case in a quarter of the calls: centred distances are ``−2√2 h_i h_j``."""
    if weights is None:
        total = len(groups)
        centred = groups - np.count_nonzero(groups) / total
    else:
        total = weights.sum() + TINY
        centred = (groups - (weights @ groups) / total) * weights
    # The centred weights sum to 0, so a signed rank is twice the weight below, plus the tied.
    rank = ranks(scores)
    tied = np.bincount(rank, centred)
    signed = np.add.accumulate(tied)
    signed += signed
    signed -= tied
    centred *= -4 * GROUP_DISTANCE / total**2
    centred *= signed[rank]
    return centred


def ranks(values: Array) -> Array:
    """Integers in [0, n) that are ordered and tied as ``values`` are."""
    if not isinstance(values, np.ndarray):
        if _suits_numpy(values):
            return torch.from_numpy(ranks(values.numpy()))
        # A NaN is found beyond the end. As an index that would crash a GPU, and hide a divergence.
        places = torch.searchsorted(values.sort().values, values.contiguous())
        return places.clamp(max=len(values) - 1)
    order = values.argsort()
    ascending, rank = values[order], np.zeros(len(values), np.intp)
    rank[order[1:]] = np.add.accumulate(ascending[1:] != ascending[:-1], dtype=np.intp)
    return rank


def signed_ranks(rank: Array, weights: Array) -> Array:
    """For each row, the weight ranked below it less the weight ranked above it."""
    masses = _sum_by(rank, weights)
    running = masses.cumsum(0)
    return (running + running - masses - running[-1])[rank]


def _sum_by(index: Array, weights: Array) -> Array:
    if isinstance(index, np.ndarray):
        return np.bincount(index, weights)
    # torch.bincount would wait for the device.
    return torch.zeros_like(weights).scatter_add(0, index, weights)


def distance_sums(sample: Array, rank: Array, weights: Array) -> Array:
    """Each row's weighted distance to all rows, for float64 scalars or for group codes."""
    if sample.dtype != weights.dtype:
        return GROUP_DISTANCE * (weights.sum() - _sum_by(rank, weights)[rank])
    return sample * signed_ranks(rank, weights) - signed_ranks(rank, weights * sample)


def sorted_variance(sample: Tensor, weights: Tensor, unbiased: bool) -> Tensor:
    """The statistic of scalars, or of group codes, against themselves."""
    rank = ranks(sample.detach())
    if sample.is_floating_point():
        values = sample.double() - sample.detach()[0]
        values = values - values @ weights / weights.sum()
        row_sums = distance_sums(values, rank, weights)
        squares = 2 * weights.sum() * (weights @ values**2)
    else:
        row_sums = distance_sums(sample, rank, weights)
        squares = GROUP_DISTANCE * (weights @ row_sums)
    centre, scale = centring(row_sums, weights, unbiased)
    return scale * (squares - 2 * (weights * centre) @ row_sums)
