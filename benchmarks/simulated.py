"""Made-up people, on whom no default was tuned. One world gives any number of new rows."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import Data
from scipy import sparse

_LEVELS = (3, 12, 40, 200)  # of the text columns


class World(NamedTuple):
    """``groups=0`` is a continuous attribute, and ``classes=0`` a quantity to predict."""

    container: str = "array"  # or "frame", "sparse" or "images"
    columns: int = 10
    classes: int = 2
    groups: int = 2

    @lru_cache(maxsize=3)  # noqa: B019
    def draw(self, n_rows: int, seed: int = 0) -> Data:
        rng = np.random.default_rng([seed, 1])
        z = rng.integers(self.groups, size=n_rows) if self.groups else rng.random(n_rows)
        lean = z / max(self.groups - 1, 1) - 0.5
        X, merit = getattr(self, f"_{self.container}")(rng, lean)
        merit = (merit + lean + rng.logistic(size=n_rows) / 2) / 2
        cuts = np.linspace(-1.5, 1.5, self.classes + 1)[1:-1] + 0.3
        return Data(X, cuts.searchsorted(merit) if self.classes else merit, z)

    def _array(self, rng: np.random.Generator, lean: np.ndarray) -> tuple[Any, np.ndarray]:
        X = rng.standard_normal((len(lean), self.columns))
        X[:, :2] += lean[:, None] * [2, 1]
        merit = X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] * (X[:, 4] > 0) + (X[:, 5] > 1)
        X[:, 3], X[:, 5] = np.exp(X[:, 3]), np.rint(40 + 10 * X[:, 5])
        return X, merit

    def _frame(self, rng: np.random.Generator, lean: np.ndarray) -> tuple[Any, np.ndarray]:
        numbers, merit = self._array(rng, lean)
        X = pd.DataFrame(numbers[:, : -len(_LEVELS)]).add_prefix("number ")
        for levels in _LEVELS:
            codes = (levels * rng.random(len(lean)) ** (2 + lean)).astype(int)
            X[f"text {levels}"] = np.array([f"kind {code}" for code in range(levels)])[codes]
            merit = merit + np.random.default_rng(levels).normal(0, 0.4, levels)[codes]
        return X, merit

    def _sparse(self, rng: np.random.Generator, lean: np.ndarray) -> tuple[Any, np.ndarray]:
        """Counts of words: thirty in each row, and a few far more common than the rest."""
        words = (self.columns * rng.random((len(lean), 30)) ** (4 + 2 * lean[:, None])).astype(int)
        X = sparse.csr_matrix((np.ones(words.size), words.ravel(), range(0, words.size + 1, 30)))
        X.sum_duplicates()
        X.resize(len(lean), self.columns)
        effects = np.random.default_rng(0).normal(size=self.columns)
        return X, X @ (effects / np.log2(np.arange(self.columns) + 4))

    def _images(self, rng: np.random.Generator, lean: np.ndarray) -> tuple[Any, np.ndarray]:
        """32×32 noise, in which red shows the group and green the merit."""
        tints = rng.standard_normal((len(lean), 3, 1, 1))
        tints[:, 0, 0, 0] += 2 * lean
        pixels = 120 + 25 * tints + rng.integers(-30, 31, (len(lean), 3, 32, 32))
        return pixels.clip(0, 255).astype(np.uint8), 2 * tints[:, 1, 0, 0]
