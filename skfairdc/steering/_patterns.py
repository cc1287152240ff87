"""Which combinations of a correction's multipliers the solver moves.

With few cells it moves each multiplier by itself. Its work grows as the square of their number, so
with many cells it moves them together, along the contrasts between cells that the inputs reveal.
The other contrasts could change no group's rate, and would only fit noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_FEWEST, _MOST = 128, 600  # patterns, once there are more multipliers than the first
_WORTH_A_PATTERN = 20  # rows of a cell that would show its effect, were the cell known
_FURTHER_BASES = 0.1  # their worth beside the first, among classes


class Patterns(NamedTuple):
    """For one membership: each pattern's output, and its multipliers (patterns, bases, cells)."""

    owners: np.ndarray
    weights: np.ndarray


def patterns_of(memberships: Sequence[np.ndarray], free: Sequence[np.ndarray]) -> list[Patterns]:
    """From memberships (labels, cells, n), and masks of the multipliers (outputs, bases, cells)."""
    if sum(mask.sum() for mask in free) <= _FEWEST:
        return [_singly(mask) for mask in free]
    candidates = [_Candidates.of(*each) for each in zip(memberships, free, strict=True)]
    worths = np.concatenate([each.worths.ravel() for each in candidates])
    count = np.clip(np.sum(worths > _WORTH_A_PATTERN), _FEWEST, _MOST)
    is_kept = np.zeros(len(worths), bool)
    is_kept[np.argsort(-worths, kind="stable")[:count]] = True
    ends = np.cumsum([each.worths.size for each in candidates])
    pairs = zip(candidates, np.split(is_kept & (worths > 0), ends[:-1]), strict=True)
    return [each.patterns(kept) for each, kept in pairs]


def _singly(mask: np.ndarray) -> Patterns:
    owners, bases, cells = mask.nonzero()
    weights = np.zeros((len(owners), *mask.shape[1:]))
    weights[np.arange(len(owners)), bases, cells] = 1
    return Patterns(owners, weights)


class _Candidates(NamedTuple):
    """For each output, every blend of the bases times every contrast between the cells."""

    blends: np.ndarray  # (bases, bases)
    contrasts: np.ndarray  # (labels, cells, cells)
    worths: np.ndarray  # (outputs, bases, cells)

    @classmethod
    def of(cls, membership: np.ndarray, mask: np.ndarray) -> "_Candidates":
        (n_outputs, n_bases, _), movable = mask.shape, mask.any((0, 1))
        if n_outputs == 1:
            # Over a quantity's knots: a shift, then a stretch, then ever finer bends.
            orders = np.arange(n_bases)
            blends = np.cos(np.pi * np.outer(orders, orders + 0.5) / n_bases)
            by_basis = 1 / (1 + orders) ** 2
        else:
            blends, by_basis = np.eye(n_bases), np.r_[1, np.full(n_bases - 1, _FURTHER_BASES)]
        # Correspondence analysis: each strength is a contrast's squared correlation with the cell.
        scales = movable / np.sqrt(membership.sum(-1, dtype=float) + 1e-9)
        products = (membership @ membership.mT) * scales[:, None] * scales[..., None]
        strengths, axes = np.linalg.eigh(products)
        strengths = np.where(strengths > 1e-6, strengths, 0)
        rows = membership.shape[-1] / max(movable.sum(), 1) / max(n_outputs - 1, 1)
        worths = rows * mask.any(2, keepdims=True) * by_basis[:, None] * strengths[:, None]
        return cls(blends, axes.mT * scales[:, None], worths)

    def patterns(self, is_kept: np.ndarray) -> Patterns:
        owners, blends, places = is_kept.reshape(self.worths.shape).nonzero()
        contrasts = self.contrasts[owners % len(self.contrasts), places]
        contrasts /= np.abs(contrasts).max(1, keepdims=True)
        return Patterns(owners, self.blends[blends, :, None] * contrasts[:, None])
