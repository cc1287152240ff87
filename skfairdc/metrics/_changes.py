"""Who gained and who lost against a baseline's decisions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skfairdc.constraints._cells import Cells
from skfairdc.constraints._criterion import Criterion


def changes(
    cells: Cells,
    decisions: np.ndarray,
    baseline: np.ndarray,
    gaps: Mapping[str, Criterion],
    draws: tuple[np.random.Generator, int],
) -> dict[str, Any]:
    """Columns with a value for each group, and then for the gap and the ratio.

    The two decisions of a row are resampled together, so the noise that they share cancels. The
    favourable decision has the code 1.
    """
    (rng, n_draws), n_decisions = draws, cells.shape[3]
    paired = replace(cells, shape=(*cells.shape[:3], n_decisions**2))
    table = paired.table(decisions * n_decisions + baseline)
    drawn = paired.resampled(table, rng.standard_normal((n_draws, *paired.shape), np.float32))
    table, drawn = (each.reshape(*each.shape[:-1], n_decisions, -1) for each in (table, drawn))

    moves = table.sum((0, 2))  # (groups, decision, baseline's decision)
    gained, lost = (each.sum(1) - moves[:, 1, 1] for each in (moves[:, 1], moves[:, :, 1]))
    columns = {"gained": _padded(gained), "lost": _padded(lost)}
    for rate, gap in gaps.items():
        now, before = gap.rates(table.sum(-1)), gap.rates(table.sum(-2))
        (change,) = now - before
        spread = gap.rates(drawn.sum(-1)) - gap.rates(drawn.sum(-2))
        low, high = np.quantile(spread[:, 0], [0.025, 0.975], axis=0)
        overall = [each.value(now) - each.value(before) for each in (gap, as_ratio(gap))]
        columns[f"{rate}_change"] = np.append(change, overall)
        columns[f"{rate}_change_low"] = _padded(np.minimum(low, change))
        columns[f"{rate}_change_high"] = _padded(np.maximum(high, change))
    return columns


def as_ratio(gap: Criterion) -> Criterion:
    return replace(gap, kind="min_ratio")


def _padded(values: np.ndarray) -> np.ndarray:
    return np.append(values, [np.nan] * 2)
