"""What a model would do on new rows, told from rows that it was not trained on."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skfairdc.inputs import FEWEST_ROWS
from skfairdc.steering._cells import Cells
from skfairdc.steering._decisions import Decisions
from skfairdc.steering._solver import Local

_DRAWS = 500
_NEGLIGIBLE_ERROR = 1e-3


class Scores(NamedTuple):
    """Outputs (outputs, n), and the directions (outputs, width, n) that correct them."""

    outputs: np.ndarray
    directions: np.ndarray

    def corrected(self, multipliers: np.ndarray) -> np.ndarray:
        rows = multipliers.astype(self.outputs.dtype).reshape(
            len(self.outputs), 1, self.directions.shape[1]
        )
        return self.outputs - (rows @ self.directions)[:, 0]


class ScoreSet(NamedTuple):
    """Scores of the same rows. On validation rows they are all one network's."""

    blind: Scores  # each row's from a member that did not train on it
    final: Scores  # from the members' mean, which is what predicts
    members: list[Scores]


class Estimate(NamedTuple):
    """A model's gap on new rows."""

    gap: float  # its expected value
    interval: tuple[float, float]  # at 95%
    measured: float  # on the held-out rows, which flatters once they have been steered on
    noise: float  # what perfect parity would show on as many rows
    rates: np.ndarray


class Report(NamedTuple):
    estimate: Estimate
    score: float
    changed_share: float
    constant: bool


class HeldOut:
    """Held-out scores, as a function of the multipliers. It rescales their directions in place."""

    def __init__(self, scores: ScoreSet, decisions: Decisions, cells: Cells) -> None:
        self.blind, self.final, self.members = blind, final, members = scores
        # At unit size, a rare group's direction is as easy for the solver as a common one's.
        self._scales = np.sqrt(np.square(blind.directions).mean(-1)) + 1e-3
        for each in (blind, final, *members):
            np.divide(each.directions, self._scales[..., None], out=each.directions)
        self.decisions, self.cells = decisions, cells
        self._trust = _trust(scores, decisions, cells) if len(members) > 1 else 0
        self.n_multipliers = len(blind.outputs) * blind.directions.shape[1]
        self.sizes = cells.sizes[decisions.strata]
        large = self.sizes >= FEWEST_ROWS
        comparable = large.sum(1, keepdims=True) > 1
        self.steered = large & comparable
        # Where nothing can be steered, the estimate still counts what little there is.
        self.counted = np.where(comparable, large, self.sizes > 0)
        shape = _DRAWS // 2, *cells.shape, decisions.readout.shape[1]
        normal = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        self._normal = np.concatenate([normal, -normal])

    def estimate(self, multipliers: np.ndarray) -> Estimate:
        table = self._table(self.blind, multipliers)
        rates = self._rates(table)
        if len(self.members) > 1:
            # Averaging shifts the rates. Both sides have seen the rows alike, so that cancels.
            alone = np.mean([self._table(member, multipliers) for member in self.members], axis=0)
            rates += self._trust * self._rates(self._table(self.final, multipliers) - alone)
        # Steering pins the measured rates, so the true ones lie a sampling error away from them.
        errors = np.where(self.counted, self._rates(self._sampling_errors(table)), np.nan)
        gaps, noise = (np.minimum(self.decisions.gap(r), 1) for r in (rates + errors, errors))
        measured = self.gap(rates)
        lowest = max(0.0, measured - float(np.quantile(noise, 0.95)))
        interval = lowest, float(np.quantile(gaps, 0.975))
        return Estimate(float(gaps.mean()), interval, measured, float(noise.mean()), rates)

    def gap(self, rates: np.ndarray) -> float:
        return float(self.decisions.gap(np.where(self.counted, rates, np.nan)))

    def report(self, multipliers: np.ndarray | None = None) -> Report:
        multipliers = np.zeros(self.n_multipliers) if multipliers is None else multipliers
        decisions, weights = self.decisions, self.cells.weights
        final = self.final.corrected(multipliers)
        changed = decisions.decide(final) != decisions.decide(self.final.outputs)
        return Report(
            self.estimate(multipliers),
            decisions.score(self.blind.corrected(multipliers), weights),
            float(np.average(changed, weights=weights)),
            decisions.is_constant(final),
        )

    def correction(self, multipliers: np.ndarray) -> tuple[np.ndarray, float]:
        """Multipliers (outputs, width) of the directions as they were given, and a temperature."""
        corrected = self.blind.corrected(multipliers)
        temperature = self.decisions.temperature(corrected) if multipliers.any() else 1.0
        return multipliers.reshape(len(corrected), -1) / self._scales, temperature

    def problem(self, multipliers: np.ndarray) -> Callable[[np.ndarray], Local]:
        """What the solver works on, smoothed to suit the decisions at these multipliers."""
        return partial(self._local, self.decisions.smoothing(self.blind.corrected(multipliers)))

    def _local(self, smoothing: float, multipliers: np.ndarray) -> Local:
        """The smoothed cost and rates of the blind scores, with their derivatives."""
        blind, cells, n_decisions = self.blind, self.cells, self.decisions.readout.shape[1]
        margin = self.decisions.margin(blind.corrected(multipliers), *blind, smoothing)
        table = cells.table(margin.decisions, n_decisions)
        # A column for each row near a boundary, which moves its share from one slot to the other.
        slots = np.column_stack([margin.others, margin.decisions[margin.rows]])
        slots = slots + n_decisions * cells.codes[margin.rows, None]
        shares = cells.shares[margin.rows, None] * [1, -1]
        moves = sparse.csc_array(
            (shares.ravel(), slots.ravel(), np.arange(0, slots.size + 1, 2)),
            (table.size, len(slots)),
        )
        table += (moves @ margin.crossed).reshape(table.shape)
        slopes = self._rates((moves @ margin.slopes).T.reshape(-1, *table.shape))
        # With few rows, free multipliers would fit their noise, and the estimate would flatter.
        ridge = min(5000 / len(cells.codes) ** 2, 0.01)
        return Local(
            margin.cost + ridge * multipliers @ multipliers / 2,
            margin.cost_slope + ridge * multipliers,
            margin.cost_curvature + ridge * np.eye(len(multipliers)),
            self._rates(table),
            np.moveaxis(slopes, 0, -1),
        )

    def _table(self, scores: Scores, multipliers: np.ndarray) -> np.ndarray:
        decisions = self.decisions.decide(scores.corrected(multipliers))
        return self.cells.table(decisions, self.decisions.readout.shape[1])

    def _rates(self, tables: np.ndarray) -> np.ndarray:
        """From (..., strata, groups, decisions) to (..., rates, groups)."""
        readout, strata = self.decisions.readout, self.decisions.strata
        every = (tables.reshape(-1, readout.shape[1]) @ readout.T).reshape(*tables.shape[:-1], -1)
        return every.mT[..., strata, np.arange(len(strata)), :]

    def _sampling_errors(self, table: np.ndarray) -> np.ndarray:
        """Multinomial errors, from the same normal draws each time so that steering can settle."""
        sizes = self.cells.sizes[..., None]
        shares = (sizes * table + 1 / table.shape[-1]) / (sizes + 1)
        errors = self._normal * np.sqrt(shares)
        return (errors - shares * errors.sum(-1, keepdims=True)) / np.sqrt(sizes.clip(1))


def _trust(scores: ScoreSet, decisions: Decisions, cells: Cells) -> float:
    """How far the rows that members trained on stand for new ones: not at all, once memorised.

    It is their error on those rows over their error on the others.
    """
    blind, *members = (
        1 - decisions.score(each.outputs, cells.weights) + _NEGLIGIBLE_ERROR
        for each in (scores.blind, *scores.members)
    )
    return float(np.clip((sum(members) - blind) / (len(members) - 1) / blind, 0, 1))
