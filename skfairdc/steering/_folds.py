"""Dealing rows into folds, each of which one member is not trained on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

USUAL_MEMBERS = 4


class Folds(NamedTuple):
    """Which rows each member leaves out, and on which the members are scored.

    Attributes
    ----------
    n_members : int
    of_training : array
        For each training row, the member that leaves it out. A number that is no member's marks a
        row that all train on.
    scored : slice or array
        Among the measured rows.
    of_scored : array
        For each of those, a member that was not trained on it.
    """

    n_members: int
    of_training: np.ndarray
    scored: Any
    of_scored: np.ndarray

    def first_alone(self) -> Folds:
        """For a model that is the first member, and so is scored on the first fold."""
        is_first = self.of_scored == 0
        scored = np.arange(len(self.of_training))[self.scored][is_first]
        return Folds(1, self.of_training, scored, self.of_scored[is_first])


def deal_folds(
    keys: Sequence[np.ndarray], cv: float, seed: int, persons: np.ndarray | None = None
) -> np.ndarray:
    """Rows dealt out in turn, so that each fold has its share of each value of the ``keys``.

    ``cv`` is the number of folds, or the share of the rows that go to the first of two. The rows
    of one person go where the first of them does.
    """
    if persons is not None:
        _, first, person = np.unique(persons, return_index=True, return_inverse=True)
        return deal_folds([key[first] for key in keys], cv, seed)[person]
    order = np.random.default_rng([seed, 1]).permutation(len(keys[0]))
    order = order[np.lexsort([key[order] for key in keys])]
    folds, turns = np.empty_like(order), np.arange(len(order))
    folds[order] = turns % cv if cv > 1 else turns * cv % 1 >= cv
    return folds
