"""Where to cut a numeric column, as a small tree finds it, and the bins that values fall in."""

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from skfairdc.inputs._containers import Table, as_dense

_MOST_LEAVES = 32
_MOST_CANDIDATES = 255
_FEWEST_ROWS = 5
# A cut must explain this many rows' worth of variance. By chance it explains about one, the
# best of a column's cuts about five.
_EVIDENCE = 10
_CHUNK_CELLS = 2**16
_TINY = 1e-300  # a weight can be too small to show in a running sum


def tree_edges(
    values: np.ndarray, targets: np.ndarray, weights: np.ndarray, rivals: float
) -> np.ndarray:
    """Edges at which the mean of ``targets``, of shape (k, n), clearly changes.

    A column that was picked as the best of several ``rivals`` needs more evidence.
    """
    known = ~np.isnan(values)
    if not known.all():
        values, targets, weights = values[known], targets[:, known], weights[known]
    order = values.argsort()
    values = values[order]
    ends = np.flatnonzero(values[1:] != values[:-1])  # the rows that a cut may follow
    if len(ends) < 2:
        return np.empty(0)
    sizes, weighted = weights[order].cumsum(), targets * weights
    ends = np.append(ends, len(values) - 1)
    if len(ends) > _MOST_CANDIDATES:
        quantiles = np.ceil(sizes[ends] / sizes[-1] * _MOST_CANDIDATES)
        ends = ends[np.diff(quantiles, append=np.inf) > 0]
    sums = weighted.take(order, axis=1).cumsum(1)[:, ends]
    total = sizes[-1]
    variance = (np.vdot(weighted, targets) - sums[:, -1] @ sums[:, -1] / total) / total / len(sums)

    # The tree sees one weighted row between each two ends, so it costs the same on any table.
    sizes, sums = np.diff(sizes[ends], prepend=0), np.diff(sums, prepend=0)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=_MOST_LEAVES,
        min_weight_fraction_leaf=min(0.5, _FEWEST_ROWS / len(values)),
        min_impurity_decrease=(_EVIDENCE + 2 * np.log(rivals)) * max(variance, 0) / len(values),
        random_state=0,
    )
    places = np.arange(len(ends), dtype=np.float32)[:, None]
    with config_context(skip_parameter_validation=True):
        tree.fit(places, (sums / sizes.clip(_TINY)).T, sizes, check_input=False)
    last = ends[np.sort(tree.tree_.threshold[tree.tree_.feature == 0]).astype(int)]
    return values[last] / 2 + values[last + 1] / 2


def bin_codes(numbers: Table, edges: dict[int, np.ndarray]) -> np.ndarray:
    """For each column that has ``edges``, how many lie below each value; -1 where it is missing."""
    table = np.full((max(map(len, edges.values())), len(edges), 1), np.inf)
    for place, cuts in enumerate(edges.values()):
        table[: len(cuts), place, 0] = cuts
    codes = np.empty((numbers.shape[0], len(edges)), np.int8)
    step = _CHUNK_CELLS // len(edges)
    for start in range(0, len(codes), step):
        values = np.ascontiguousarray(as_dense(numbers[start : start + step, list(edges)]).T, float)
        # With so few edges, comparing against all is faster than a search, which must branch.
        below = (values > table).view(np.int8).sum(0, dtype=np.int8)
        codes[start : start + step] = (below - np.isnan(values)).T
    return codes
