"""The rows whose rates are compared: a cell for each group within each stratum."""

from typing import Any

import numpy as np


class Cells:
    """Row weights that sum to 1 within each cell, and how many rows each cell is worth.

    Parameters
    ----------
    groups : array of shape (n,)
    names : list
        Of the groups.
    weights : array of shape (n,)
    strata : array of shape (n,), default=None
        The labels' codes, if rates are taken within labels.
    stratum_names : list, default=None
    """

    def __init__(
        self,
        groups: np.ndarray,
        names: list[Any],
        weights: np.ndarray,
        strata: np.ndarray | None = None,
        stratum_names: list[Any] | None = None,
    ) -> None:
        self.names, self.stratum_names, self.weights = names, stratum_names, weights
        self.shape = len(stratum_names or [None]), len(names)
        self.codes = groups if strata is None else strata * len(names) + groups
        size = self.shape[0] * self.shape[1]
        self.shares = weights / np.bincount(self.codes, weights, size).clip(1e-300)[self.codes]
        # Kish's effective size: large weights must not pass for many independent rows.
        squares = np.bincount(self.codes, self.shares**2, size).reshape(self.shape)
        self.sizes = np.divide(1, squares, out=np.zeros(self.shape), where=squares > 0).round(6)

    def table(self, decisions: np.ndarray, n_decisions: int) -> np.ndarray:
        """P(decision | cell), of shape (strata, groups, decisions)."""
        slots = self.codes * n_decisions + decisions
        shares = np.bincount(slots, self.shares, self.sizes.size * n_decisions)
        return shares.reshape(*self.shape, n_decisions)

    def describe(self, stratum: int, group: int) -> str:
        label = "" if self.stratum_names is None else f" with label {self.stratum_names[stratum]!r}"
        rows = round(self.sizes[stratum, group])
        return f"{self.names[group]!r}{label} ({rows} row{'s' * (rows != 1)})"
