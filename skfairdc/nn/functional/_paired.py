"""Distance covariance of scalars against scalars, exact in O(n log n), on the CPU."""

import numpy as np
import torch
from torch import Tensor

from skfairdc.nn.functional._centring import centring
from skfairdc.nn.functional._sorted import distance_sums, ranks, signed_ranks


def paired_covariance(
    a: Tensor, b: Tensor, weights: Tensor, unbiased: bool
) -> tuple[Tensor, Tensor | None]:
    """The statistic of two samples of shape (n, 1), and its gradient in ``a``."""
    x, z = (each.detach().numpy()[:, 0].astype(float) for each in (a, b))
    x, z = x - x[0], z - z[0]
    gradient = _gradient(x, z, weights.numpy(), unbiased)
    return torch.tensor(x @ gradient), torch.from_numpy(gradient[:, None])  # by Euler's theorem


def _gradient(a: np.ndarray, b: np.ndarray, weights: np.ndarray, unbiased: bool) -> np.ndarray:
    """``2 scale w_i Σ_j w_j sign(a_i − a_j) (|b_i − b_j| − r_i − r_j)``."""
    # In the order of b, a row's place is its rank. Tied rows are no distance apart in any order.
    by_b = b.argsort()
    rank, z, w = ranks(a[by_b]), b[by_b], weights[by_b]
    places = np.arange(len(z))
    row_sums = distance_sums(z, places, w)
    centre, scale = centring(row_sums, w, unbiased)

    masses = w + 1j * (w * z)  # both sums in one pass
    by_a = np.sort(rank * len(z) + places) % len(z)
    earlier, tied = np.empty_like(masses), np.zeros_like(masses)
    earlier[by_a] = masses[by_a].cumsum()
    np.add.at(tied, rank, masses)
    # Σ w_j (z_i − z_j) over these is twice the distance to earlier rows, less the pull of ties.
    signed = 4 * _earlier_and_lower(by_a, masses) - 2 * (earlier - masses) - tied[rank]
    pull = z * signed.real - signed.imag - row_sums
    pull -= centre * signed_ranks(rank, w) + signed_ranks(rank, w * centre)
    gradient = np.empty_like(pull)
    gradient[by_b] = pull * w * (2 * scale)
    return gradient


def _earlier_and_lower(sequence: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """For each number in a permutation, the mass of the lower numbers that come before it.

    Each round splits the sequence by one bit, from the highest down, and keeps its order. Numbers
    that agree in the bits so far then form a block, in which those with a 0 are lower.
    """
    count, bits = len(sequence), (len(sequence) - 1).bit_length()
    size, half = 2**bits, 2**bits // 2
    numbers = np.concatenate([sequence, np.arange(count, size)], dtype=np.int32)
    state = np.zeros((size, 2), masses.dtype)  # each number's mass, and its answer so far
    state[:count, 0] = masses[sequence]
    running, steps = np.zeros(half + 1, masses.dtype), np.arange(half)
    for block in (2**bit for bit in reversed(range(bits))):
        ones = numbers & block != 0
        order = np.concatenate([(~ones).nonzero()[0], ones.nonzero()[0]])
        numbers, state = numbers.take(order), state.take(order, axis=0)
        np.add.accumulate(state[:half, 0], out=running[1:])
        passed = running.take(order[half:] - steps)
        passed -= running[:-1:block].repeat(block)
        state[half:, 1] += passed
    answers = np.empty(size, masses.dtype)
    answers[numbers] = state[:, 1]
    return answers[:count]
