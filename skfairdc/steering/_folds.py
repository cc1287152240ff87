"""Dealing rows into folds, each of which one member is not trained on."""

from collections.abc import Sequence

import numpy as np

FOLDS = 4


def deal_folds(
    keys: Sequence[np.ndarray], n_folds: int, seed: int, persons: np.ndarray | None = None
) -> np.ndarray:
    """Rows dealt out in turn, so that each fold has its share of each value of the ``keys``.

    The rows of one person go where the first of them does.
    """
    if persons is not None:
        _, first, person = np.unique(persons, return_index=True, return_inverse=True)
        return deal_folds([key[first] for key in keys], n_folds, seed)[person]
    order = np.random.default_rng([seed, 1]).permutation(len(keys[0]))
    order = order[np.lexsort([key[order] for key in keys])]
    folds = np.empty_like(order)
    folds[order] = np.arange(len(order)) % n_folds
    return folds
