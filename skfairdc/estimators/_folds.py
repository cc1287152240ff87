"""Dealing rows into the folds that members are blind to."""

import numpy as np

FOLDS = 4


def deal_folds(targets: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Rows dealt out in turn, so that each fold has its share of each group and target."""
    order = np.random.default_rng([seed, 1]).permutation(len(targets))
    order = order[np.lexsort((targets[order], groups[order]))]
    folds = np.empty_like(order)
    folds[order] = np.arange(len(order)) % n_folds
    return folds
