"""What a gap is steered on, whatever the model."""

from typing import Any, NamedTuple

import numpy as np

from skfairdc.inputs import FEWEST_ROWS, Sample
from skfairdc.nn.networks import n_directions
from skfairdc.steering import Cells, Decisions

_MOST_GROUPS = 500
_MOST_SCORES = 2**26  # rows times multipliers, each of which costs 24 bytes
_FEWEST_KEPT = 500  # rows of a cell, whatever they cost


class Criterion(NamedTuple):
    """What is decided on the rows that are measured, and in which cells."""

    decisions: Decisions
    cells: Cells
    rows: np.ndarray | slice  # of the sample


def criterion(
    estimator: Any, sample: Sample, targets: np.ndarray, costs: np.ndarray | None, n_groups: int
) -> Criterion:
    """For a correction along ``n_groups`` inferred groups."""
    codes, names = sample.groups
    if len(names) > _MOST_GROUPS:
        raise ValueError(
            f"sensitive_features has {len(names)} groups, and a gap can be steered among at most "
            f"{_MOST_GROUPS}. Merge groups."
        )
    n_outputs = estimator._n_outputs()
    n_multipliers = n_outputs * n_directions(n_outputs, n_groups)
    within_labels = estimator._conditioning_labels() is not None
    rows, shares = _thinned(codes + len(names) * targets if within_labels else codes, n_multipliers)
    weights, costs = (
        1 / shares if each is None else each[rows] / shares for each in (sample.frequencies, costs)
    )
    strata = (targets[rows], estimator.classes_.tolist()) if within_labels else ()
    return Criterion(
        estimator._decisions(targets[rows], costs / costs.sum()),
        Cells(codes[rows], names, weights, *strata),
        rows,
    )


def _thinned(cells: np.ndarray, n_multipliers: int) -> tuple[np.ndarray | slice, np.ndarray]:
    """The rows to steer on, and each one's chance of being picked. The largest cells give way."""
    if len(cells) * n_multipliers <= _MOST_SCORES:
        return slice(None), np.ones(len(cells))
    sizes = np.bincount(cells)
    ascending = np.sort(sizes)
    left = _MOST_SCORES / n_multipliers - ascending.cumsum() + ascending
    quota = max((left / np.arange(len(sizes), 0, -1)).max(), _FEWEST_KEPT)
    shares = np.minimum(quota / sizes[cells], 1)
    # Not a plain seed, whose draws may be the very ones that a simulated X was made of.
    picked = np.random.default_rng([len(cells), 2]).random(len(cells)) < shares
    return picked, shares[picked]


def inferred_groups(sample: Sample) -> np.ndarray:
    """The groups that a model is taught to tell apart: those too small to steer count as one."""
    codes = sample.groups.codes
    known = None if sample.frequencies is None else sample.frequencies > 0
    large = np.bincount(codes, known) >= FEWEST_ROWS
    return np.where(large, large.cumsum() - 1, large.sum())[codes]
