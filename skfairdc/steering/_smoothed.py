"""The cost and the rates of out-of-fold decisions, as smooth functions of the multipliers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skfairdc.constraints._cells import Cells, slot_totals
from skfairdc.constraints._criterion import Criterion
from skfairdc.steering._correction import Correction
from skfairdc.steering._decisions import Decisions, Directions, Margin
from skfairdc.steering._solver import Local

_LEAST_SCALE = 1e-3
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
    """The solver's multipliers are the entries of a correction that ``free`` marks.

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
        self.volume = volume
        self.decisions, self.free, self.counted = decisions, free, counted
        outputs = decisions.uncorrected
        self.blank = Correction([], np.zeros(len(outputs)), decisions.anchor[:, 0].astype(float))
        owners = np.concatenate([mask.nonzero()[0] for mask in free])
        matrix, place = np.ones((len(owners), outputs.shape[1]), np.float32), 0
        for membership, mask in zip(memberships, free, strict=False):
            bases = self.blank.bases(outputs, membership)
            for output, basis, cell in np.argwhere(mask):
                features, factor = bases[basis]
                matrix[place] = features[output % len(features), cell]
                matrix[place] *= 1 if factor is None else factor[output]
                place += 1
        # At unit size, a rare group's direction is as easy for the solver as a common one's.
        self.scales = (
            np.sqrt(np.einsum("jn,jn->j", matrix, matrix) / matrix.shape[1]) + _LEAST_SCALE
        )
        matrix /= self.scales[:, None]
        self.directions = Directions(matrix, owners)
        # With few rows, free multipliers would fit their noise. The shift is one number, and safe.
        self.ridge = min(5000 / matrix.shape[1] ** 2, 0.01) * (np.arange(len(owners)) < place)

    def correction(self, multipliers: np.ndarray) -> Correction:
        ends = np.cumsum([mask.sum() for mask in self.free])
        parts = [np.zeros(mask.shape) for mask in self.free]
        values = np.split(multipliers / self.scales, ends[:-1])
        for part, mask, value in zip(parts, self.free, values, strict=True):
            part[mask] = value
        return replace(self.blank, multipliers=parts[:-1], shift=parts[-1])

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
    # d(hits / among) = (d hits − rate · d among) / among, and a row moves few of the rates.
    for rate in range(len(rates)):
        for counts, factor in ((hits[rate], 1), (among[rate], -rates[rate, :, None])):
            changes = (counts[other] - counts[own]).astype(np.float32)
            if len(moving := np.flatnonzero(changes)):
                rows: Any = moving if len(moving) < len(changes) else slice(None)
                slopes[rate] += factor * ((near[rows].T * changes[rows]) @ margin.slopes.T[rows])
    slopes /= totals[..., None]
    by_stratum = (each.reshape(-1, n_strata, n_groups, *each.shape[2:]) for each in (rates, slopes))
    rates, slopes = (each.swapaxes(0, 1) for each in by_stratum)
    return rates.ravel(), slopes.reshape(rates.size, -1)
