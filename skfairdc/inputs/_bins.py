"""Where to cut a numeric column, as a small tree finds it."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

_MOST_LEAVES = 32
_MOST_CANDIDATES = 255
_FEWEST_ROWS = 5
# A cut must explain this many rows' worth of variance. By chance it explains about one, the
# best of a column's cuts about five.
_EVIDENCE = 10


def tree_edges(values: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Edges at which the mean of ``targets``, of shape (n, k), clearly changes."""
    known = ~np.isnan(values)
    if not known.all():
        values, targets, weights = values[known], targets[known], weights[known]
    distinct, cell = np.unique(values, return_inverse=True)
    if len(distinct) < 3:
        return np.empty(0)
    if len(distinct) > _MOST_CANDIDATES:
        share = np.bincount(cell, weights).cumsum() / weights.sum()
        cell = np.unique(np.ceil(share * _MOST_CANDIDATES), return_inverse=True)[1][cell]
    highest = np.full(cell.max() + 1, -np.inf)
    np.maximum.at(highest, cell, values)

    # The tree sees one weighted row per cell, so its cost does not grow with the table.
    sizes = np.bincount(cell, weights)
    means = np.column_stack([np.bincount(cell, weights * t) for t in targets.T]) / sizes[:, None]
    variance = (weights @ targets**2 / sizes.sum() - (sizes @ means / sizes.sum()) ** 2).mean()
    tree = DecisionTreeRegressor(
        max_leaf_nodes=_MOST_LEAVES,
        min_weight_fraction_leaf=min(0.5, _FEWEST_ROWS / len(values)),
        min_impurity_decrease=_EVIDENCE * max(variance, 0) / len(values),
        random_state=0,
    )
    tree.fit(np.arange(len(sizes))[:, None], means, sample_weight=sizes)
    last = highest[np.sort(tree.tree_.threshold[tree.tree_.feature == 0]).astype(int)]
    return last / 2 + distinct[distinct.searchsorted(last) + 1] / 2
