"""The cost and the rates of out-of-fold decisions, as smooth functions of the multipliers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skfairdc.constraints._cells import Cells, slot_totals
from skfairdc.constraints._criterion import Criterion
from skfairdc.steering._correction import Correction
from skfairdc.steering._decisions import Decisions, Directions, Margin
from skfairdc.steering._patterns import Patterns, patterns_of
from skfairdc.steering._solver import Local

_LEAST_SCALE, _HIGHEST_PEAK = 1e-3, 3
# Among many groups, accuracy hardly depends on how many rows are selected, and the seed would
# decide that. This price on the squared drift holds it, for 0.2 points on eight groups of ACS.
_PULL = 10


class Counted(NamedTuple):
    """A criterion's rows, and the ``weights`` (n, cells) with which they count in each cell."""

    criterion: Criterion
    cells: Cells
    weights: np.ndarray


class Volume(NamedTuple):
    """Of two classes, the ``share`` of the second that the decisions should stay near."""

    share: float
    weights: np.ndarray  # (n,), with a sum of 1


class Smoothed:
    """The solver's multipliers move those entries of a correction that ``free`` marks.

    Parameters
    ----------
    decisions : Decisions
    memberships : list of arrays of shape (labels, cells, n)
    free : list of boolean arrays
        Shaped as a correction's multipliers, and last as its shift.
    counted : list of Counted
    volume : Volume or None
    """

    def __init__(
        self,
        decisions: Decisions,
        memberships: Sequence[np.ndarray],
        free: Sequence[np.ndarray],
        counted: Sequence[Counted],
        volume: Volume | None = None,
    ) -> None:
        self.decisions, self.counted, self.volume = decisions, counted, volume
        outputs, self.shifted = decisions.uncorrected, np.flatnonzero(free[-1])
        self.blank = Correction([], np.zeros(len(outputs)), decisions.anchor[:, 0].astype(float))
        self.patterns = patterns_of(memberships, free[:-1])
        owners = np.concatenate([*(each.owners for each in self.patterns), self.shifted])
        self.starts = np.cumsum([0, *(len(each.owners) for each in self.patterns)])
        matrix = np.zeros((len(owners), outputs.shape[1]), np.float32)
        *parts, shifts = np.split(matrix, self.starts[1:])
        shifts[:] = 1
        for part, membership, patterns in zip(parts, memberships, self.patterns, strict=True):
            _fill(part, patterns, self.blank.bases(outputs, membership))
        # At unit size, a rare group's direction is as easy for the solver as a common one's. But
        # a step must not throw a small group past all its rows, where its rate has no slope left.
        sizes = np.sqrt(np.einsum("jn,jn->j", matrix, matrix) / matrix.shape[1]) + _LEAST_SCALE
        peaks = np.maximum(matrix.max(1), -matrix.min(1))
        self.scales = np.maximum(sizes, peaks / _HIGHEST_PEAK)
        matrix /= self.scales[:, None]
        self.directions = Directions(matrix, owners)
        # The more classes, the closer together their logits lie.
        self.longest_step = float(np.clip(4 / len(outputs), 0.5, 2))
        # With few rows, free multipliers would fit their noise. The shift is one number, and safe.
        is_of_groups = np.arange(len(owners)) < self.starts[-1]
        self.ridge = (
            min(5000 / matrix.shape[1] ** 2, 0.01) * is_of_groups * (sizes / self.scales) ** 2
        )

    def correction(self, multipliers: np.ndarray) -> Correction:
        *values, shifts = np.split(multipliers / self.scales, self.starts[1:])
        outputs, shift = np.arange(len(self.blank.shift))[:, None], self.blank.shift.copy()
        shift[self.shifted] = shifts
        parts = [
            np.tensordot((owners == outputs) * value, weights, 1)
            for (owners, weights), value in zip(self.patterns, values, strict=True)
        ]
        return replace(self.blank, multipliers=parts, shift=shift)

    def corrected(self, multipliers: np.ndarray) -> np.ndarray:
        outputs, (matrix, owners) = self.decisions.uncorrected, self.directions
        by_output = (owners == np.arange(len(outputs))[:, None]) * multipliers
        return outputs - by_output.astype(np.float32) @ matrix

    def local(self, smoothing: float, multipliers: np.ndarray) -> Local:
        margin = self.decisions.margin(self.corrected(multipliers), self.directions, smoothing)
        rates, slopes = zip(*(_rates(*each, margin) for each in self.counted), strict=True)
        drift, drifting = self._drift(margin)
        return Local(
            margin.cost + self.ridge @ multipliers**2 / 2 + _PULL * drift**2 / 2,
            margin.cost_slope + self.ridge * multipliers + _PULL * drift * drifting,
            margin.cost_curvature + np.diag(self.ridge) + _PULL * np.outer(drifting, drifting),
            np.concatenate(rates),
            np.concatenate(slopes),
        )

    def _drift(self, margin: Margin) -> tuple[float, np.ndarray]:
        """How far the second class's share is from the ``volume``, and the slopes of that."""
        if self.volume is None:
            return 0.0, np.zeros(len(self.scales))
        wanted, weights = self.volume
        changes = weights[margin.rows] * (2 * margin.others - 1)
        share = weights @ margin.decisions + changes @ margin.crossed
        return share - wanted, margin.slopes @ changes


def _fill(matrix: np.ndarray, patterns: Patterns, bases: list[tuple[Any, Any]]) -> None:
    """Add to ``matrix`` (patterns, n) how far each pattern lowers its output."""
    for basis, (features, factor) in enumerate(bases):
        weights = patterns.weights[:, basis].astype(np.float32)
        is_used = weights.any(1)
        for output in np.unique(patterns.owners[is_used]):
            own = is_used & (patterns.owners == output)
            sums = weights[own] @ features[output % len(features)]
            matrix[own] += sums if factor is None else sums * factor[output]


def _rates(
    criterion: Criterion, cells: Cells, weights: np.ndarray, margin: Margin
) -> tuple[np.ndarray, np.ndarray]:
    """Flat in the order (strata, rates, groups), and their slopes."""
    n_strata, n_groups, n_labels, n_decisions = cells.shape
    slots = cells.slots(margin.decisions)
    own = slots[margin.rows]
    other = own + (margin.others - margin.decisions[margin.rows])
    near, size = weights.take(margin.rows, axis=0), n_labels * n_decisions
    table = slot_totals(slots, weights, size).astype(float)
    crossed = near * margin.crossed[:, None].astype(np.float32)
    table += slot_totals(other, crossed, size) - slot_totals(own, crossed, size)

    hits, among = (each.reshape(-1, size) for each in (criterion.hits, criterion.among))
    totals = (among @ table).clip(1e-6 * table.sum())
    rates = hits @ table / totals
    slopes = np.zeros((*rates.shape, len(margin.slopes)))
    by_row = margin.slopes.T if len(rates) == 1 else np.ascontiguousarray(margin.slopes.T)
    # d(hits / among) = (d hits − rate · d among) / among, and a row moves few of the rates.
    for counts, factors in ((hits, np.ones(rates.shape)), (among, -rates)):
        for rate in np.flatnonzero(
            np.ptp(counts.reshape(-1, n_labels, n_decisions), axis=2).any(1)
        ):
            changes = (counts[rate].take(other) - counts[rate].take(own)).astype(np.float32)
            moving = np.flatnonzero(changes != 0)
            rows: Any = moving if len(moving) < len(changes) else slice(None)
            slopes[rate] += factors[rate, :, None] * ((near[rows].T * changes[rows]) @ by_row[rows])
    slopes /= totals[..., None]
    shape = len(rates), n_strata, n_groups, -1
    rates, slopes = (each.reshape(shape).swapaxes(0, 1) for each in (rates, slopes))
    return rates.ravel(), slopes.reshape(rates.size, -1)
