"""Rates for each group, and the gaps between them, with intervals."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from skfairdc.inputs import FEWEST_ROWS, as_columns, draw_seed, positive_index, weights_of_known
from skfairdc.metrics._rates import Decisions
from skfairdc.metrics._spreads import odds_gap, parity_gap

RATES = ("selection_rate", "tpr", "fpr", "accuracy")
ALL, GAP, RATIO = "(all)", "(gap)", "(ratio)"
# The cells are TP, FN, FP, TN, and a TN that is the wrong one of several other classes.
_HITS = np.array([[1, 0, 1, 0, 0], [1, 0, 0, 0, 0], [0, 0, 1, 0, 0], [1, 0, 0, 1, 0]])
_AMONG = np.array([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0], [0, 0, 1, 1, 1], [1, 1, 1, 1, 1]])


def group_report(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    sample_weight: Any = None,
    pos_label: Any = None,
    agg: str = "max",
    sensitive_type: Any = "auto",
    missing_attribute: str = "raise",
    n_resamples: int = 1000,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Counts and rates for each group, the gaps and the four-fifths ratio, with 95% intervals.

    The intervals come from a Bayesian bootstrap of each group's confusion counts, so their cost
    does not grow with the rows. Weighted rows count by their effective number. Other parameters
    are those of :func:`delta_eopp`, and ``missing_attribute="ignore"`` leaves out the rows
    that have no attribute.

    Returns
    -------
    DataFrame
        A row for each group, with ``count``, ``small`` (under 30 rows), and ``selection_rate``,
        ``tpr``, ``fpr`` and ``accuracy``, each with its ``_low`` and ``_high``. The row "(gap)"
        has each rate's gap, and also ``delta_eo``. The row "(ratio)" has the least rate over the
        greatest: the four-fifths rule asks for 0.8 of the selection rate. Several attribute columns
        give an index level each, in which "(all)" marks a column that is summed over.

    Examples
    --------
    >>> report = group_report([1, 0, 1, 0], [1, 1, 1, 0], sensitive_features=["a", "a", "b", "b"])
    >>> report[["count", "selection_rate", "tpr"]]
             count  selection_rate  tpr
    group
    a          2.0             1.0  1.0
    b          2.0             0.5  1.0
    (gap)      NaN             0.5  0.0
    (ratio)    NaN             0.5  1.0
    """
    if not (isinstance(n_resamples, int | np.integer) and n_resamples >= 100):
        raise ValueError(f"n_resamples must be an integer, 100 or more; got {n_resamples!r}.")
    weights = weights_of_known(sensitive_features, sample_weight, missing_attribute)
    rows = Decisions.read(y_true, y_pred, sensitive_features, weights, sensitive_type)
    rows.check_coding()
    counts, squares = _confusion(rows, positive_index(rows.classes, pos_label))
    prior = np.array([0.5, 0.5, 0.5, 0.5, 0.5 * (len(rows.classes) > 2)])  # Jeffreys's
    rng = np.random.default_rng(draw_seed(random_state))

    def table(names: list[Any], label: Callable[[Any], Any]) -> pd.DataFrame:
        """For the groups that result when those of the same name are merged."""
        groups = _ordered(list(dict.fromkeys(names)))
        place = {name: code for code, name in enumerate(groups)}
        merged = np.zeros((2, len(groups), 5))
        for total, part in zip(merged, (counts, squares), strict=True):
            np.add.at(total, [place[name] for name in names], part)
        sizes = merged[0].sum(1)
        effective = merged[0] * (sizes / merged[1].sum(1))[:, None]
        draws = rng.standard_gamma(effective + prior, (n_resamples, *effective.shape))
        frame = _summary(_rates(merged[0]), _rates(draws), agg)
        frame.insert(0, "count", pd.Series(sizes))
        frame.insert(
            1, "small", pd.Series(effective.sum(1).round(6) < FEWEST_ROWS, dtype="boolean")
        )
        return frame.assign(group=[*map(label, [*groups, GAP, RATIO])])

    names = rows.groups.names
    columns = [column.name for column in as_columns(sensitive_features, "sensitive_features")]
    if len(columns) == 1:
        frame = table(names, lambda name: name).set_index("group")
        return frame.rename_axis(columns[0] or "group")

    def margin(level: int) -> pd.DataFrame:
        before, after = (ALL,) * level, (ALL,) * (len(columns) - level - 1)
        return table([name[level] for name in names], lambda name: (*before, name, *after))

    joint = table(names, lambda name: name if isinstance(name, tuple) else (name,) * len(columns))
    frame = pd.concat([*map(margin, range(len(columns))), joint])
    return frame.set_axis(pd.MultiIndex.from_tuples(frame.pop("group"), names=columns))


def _confusion(rows: Decisions, positive: int) -> tuple[np.ndarray, np.ndarray]:
    """The sums of the weights, and of their squares, of shape (groups, cells)."""
    cells = 2 * (rows.labels != positive) + (rows.decisions != positive)
    cells += (cells == 3) & (rows.labels != rows.decisions)
    slots, size = rows.groups.codes * 5 + cells, 5 * len(rows.groups.names)
    counts = np.bincount(slots, rows.weights, size).reshape(-1, 5)
    if rows.weights is None:
        return counts, counts
    return counts, np.bincount(slots, rows.weights**2, size).reshape(-1, 5)


def _ordered(names: list[Any]) -> list[Any]:
    def key(name: Any) -> Any:
        if isinstance(name, tuple):
            return tuple(map(key, name))
        if isinstance(name, str) and (quintile := re.fullmatch(r"\((-inf|[-+e.\d]+), \S+\]", name)):
            return False, float(quintile[1]), ""
        return (False, name, "") if isinstance(name, int | float) else (True, 0, str(name))

    return sorted(names, key=key)


def _rates(counts: np.ndarray) -> np.ndarray:
    """From (..., groups, cells) to (..., rates, groups); NaN where there is no row to count."""
    with np.errstate(invalid="ignore"):
        return (_HITS @ counts.mT) / (_AMONG @ counts.mT)


def _summary(rates: np.ndarray, draws: np.ndarray, agg: str) -> pd.DataFrame:
    draws = np.where(np.isnan(rates), np.nan, draws)
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    groups = np.stack([rates, np.minimum(low, rates), np.maximum(high, rates)], axis=-1)
    # The same errors around equal rates show what gap chance alone would give.
    weights = np.nan_to_num(1 / draws.var(0))
    pooled = np.nansum(weights * rates, axis=1) / weights.sum(1).clip(1e-30)
    chance = (pooled[:, None] + draws - draws.mean(0)).clip(1e-9)

    def interval(gap: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return _gap_interval(gap(rates), gap(draws), gap(chance))

    gaps = interval(lambda each: parity_gap(each[..., None, :], agg))
    ratios = np.exp(-interval(_log_ratio))[:, [0, 2, 1]]
    values = np.concatenate([groups.swapaxes(0, 1), [gaps, ratios]]).reshape(-1, 3 * len(RATES))
    frame = pd.DataFrame(values, columns=_with_bounds(*RATES))
    frame.loc[len(frame) - 2, _with_bounds("delta_eo")] = interval(
        lambda each: odds_gap(each[..., 1:3, :], agg)
    )
    return frame


def _gap_interval(gap: np.ndarray, draws: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Noise widens a gap, so the lower end takes off as much as chance alone could give."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    low = np.minimum(low, gap - np.quantile(chance, 0.95, axis=0)).clip(0)
    return np.stack([gap, low, np.maximum(high, gap)], axis=-1)


def _log_ratio(rates: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.log(np.fmax.reduce(rates, axis=-1) / np.fmin.reduce(rates, axis=-1))


def _with_bounds(*names: str) -> list[str]:
    return [name + suffix for name in names for suffix in ("", "_low", "_high")]
