"""Which columns are distributed otherwise in a batch than in earlier rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from skfairdc.inputs import Schema, Table, as_dense
from skfairdc.inputs._categories import MISSING, UNSEEN
from skfairdc.inputs._columns import column_name

_LEAST_INDEX = 0.1  # the customary population stability index of a shift that is worth a look
_CHANCE = 0.05  # that any column of a batch with no drift is significant
_DECILES = np.linspace(0, 1, 11)[1:-1]
_FEWEST_EXPECTED = 5  # rows in a bin, for the chi-squared test to hold


def drift_table(schema: Schema, reference: Table, X: Table) -> pd.DataFrame:
    """A row for each column that the schema reads, the most changed first."""
    found = {column_name(X, place): _compare(*bins) for place, *bins in _bins(schema, reference, X)}
    table = pd.DataFrame.from_dict(found, "index", columns=["stability_index", "p_value"])
    is_significant = table["p_value"] * len(table) < _CHANCE
    table["drifted"] = is_significant & (table["stability_index"] >= _LEAST_INDEX)
    return table.rename_axis("column").sort_values("stability_index", ascending=False)


def _bins(schema: Schema, reference: Table, X: Table) -> Iterator[tuple[Any, ...]]:
    """Each column's position, and the bin of each row in both tables."""
    earlier, later = schema.batch(reference), schema.batch(X)
    for place, position in enumerate(schema.numeric.tolist()):
        old, new = (as_dense(each.numbers[:, [place]]).ravel() for each in (earlier, later))
        known = old[~np.isnan(old)].astype(float)
        edges = np.unique(np.quantile(known, _DECILES, method="lower")) if len(known) else known
        yield position, _cut(old, edges), _cut(new, edges)
    for pair in zip(earlier.coded, later.coded, strict=True):
        # Rare and unseen values share a bin, since only the training rows have no unseen one.
        codes = [np.where((c.codes < 0) & (c.codes != MISSING), UNSEEN, c.codes) for c in pair]
        yield pair[0].position, *((c - UNSEEN)[p.rows] for c, p in zip(codes, pair, strict=True))


def _cut(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """An edge is a bin of its own, since most rows may have that value. 0 is missing."""
    bins = 1 + edges.searchsorted(values, "left") + edges.searchsorted(values, "right")
    return np.where(np.isnan(values), 0, bins)


def _compare(old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """The population stability index of two samples of bins, and the chance of one as large."""
    n_bins = max(old.max(), new.max()) + 1
    counts = np.stack([np.bincount(each, minlength=n_bins) for each in (old, new)])
    is_small = counts.sum(0) * min(len(old), len(new)) / counts.sum() < _FEWEST_EXPECTED
    is_small |= counts[0] < _FEWEST_EXPECTED  # or every new value would look like drift
    counts = np.column_stack([counts[:, ~is_small], counts[:, is_small].sum(1)])
    counts = counts[:, counts.any(0)]
    # Half a row of the smaller sample, so that an empty bin has a logarithm.
    before, after = counts / counts.sum(1, keepdims=True) + 0.5 / min(len(old), len(new))
    return float((after - before) @ np.log(after / before)), chi2_contingency(counts).pvalue
