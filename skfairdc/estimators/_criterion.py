"""What a gap is steered on, whatever the model."""

from typing import Any

import numpy as np

from skfairdc.estimators._sample import Sample
from skfairdc.inputs import FEWEST_ROWS
from skfairdc.steering import Cells, Decisions

FOLDS = 4
_MOST_GROUPS = 500


def criterion(
    estimator: Any, sample: Sample, targets: np.ndarray, costs: np.ndarray | None
) -> tuple[Decisions, Cells]:
    """What is decided on the rows that are measured, and in which cells."""
    codes, names = sample.groups
    if len(names) > _MOST_GROUPS:
        raise ValueError(
            f"sensitive_features has {len(names)} groups, and a gap can be steered among at most "
            f"{_MOST_GROUPS}. Merge groups."
        )
    ones = np.ones(len(targets))
    weights, costs = (ones if each is None else each for each in (sample.frequencies, costs))
    decisions = estimator._decisions(targets, costs / costs.sum())
    if estimator._conditioning_labels() is None:
        return decisions, Cells(codes, names, weights)
    return decisions, Cells(codes, names, weights, targets, estimator.classes_.tolist())


def inferred_groups(sample: Sample) -> np.ndarray:
    """The groups that a model is taught to tell apart: those too small to steer count as one."""
    codes = sample.groups.codes
    known = None if sample.frequencies is None else sample.frequencies > 0
    large = np.bincount(codes, known) >= FEWEST_ROWS
    return np.where(large, large.cumsum() - 1, large.sum())[codes]


def deal_folds(targets: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Rows dealt out in turn, so that each fold has its share of each group and target."""
    order = np.random.default_rng([seed, 1]).permutation(len(targets))
    order = order[np.lexsort((targets[order], groups[order]))]
    folds = np.empty_like(order)
    folds[order] = np.arange(len(order)) % n_folds
    return folds
