"""Dual ascent during training: from out-of-fold decisions to what the loss should weigh."""

import math

import numpy as np

from skfairdc.steering._correction import Scores
from skfairdc.steering._forecast import Gauge
from skfairdc.steering._held_out import HeldOut
from skfairdc.steering._solver import fit_levels
from skfairdc.steering._steer import Layout, aims_of, already_holds

# Of the way to the bounds. On Adult, ACS and mortgages, a penalty that went further, or had more
# than _MOST_WEIGHT, cost accuracy or AUC that the correction could not win back.
_PENALTYS_SHARE = 0.75
_EVEN_WEIGHT, _MOST_WEIGHT = 8, 40  # in gentle weights; the first closes about half of a gap
_WATCHED_ROWS = 6000
_FIRST_STEP, _LONGER, _SHORTER = 2.0, 1.5, 0.6  # of a price, for each unit of a rate's excess


class _Guide:
    """For the model whose scores ``free`` holds, which was trained under no constraint."""

    def __init__(self, free: HeldOut) -> None:
        self.free, (self.forecaster, _, self.start) = free, free.start
        self.gauges, self.decisions = self.forecaster.gauges, self.forecaster.decisions
        self.goal = free.goal(self._can_move)
        self.is_needed: bool = not already_holds(self.gauges, self.start, self.goal)

    def _can_move(self, gauge: Gauge) -> bool:
        return True


class PenaltyGuide(_Guide):
    """The penalty's ``weight``, in gentle weights, that closes a ``target`` share of the gaps.

    The penalty is about the square of a gap, so the odds of that share grow as the weight does.
    Unless the model ``is_corrected`` afterwards, the penalty has to go all the way.
    """

    def __init__(self, free: HeldOut, is_corrected: bool) -> None:
        super().__init__(free)
        if not self.is_needed:
            return
        goal, readings = self.goal._replace(firm={}), self.start.readings
        layout, aims = Layout(self.gauges, goal), aims_of(self.gauges, self.start, goal)
        rates, levels = layout.flat_rates(readings), layout.first_levels(readings)
        bands = layout.bands(aims, readings, levels, layout.zeros())
        sizes = np.concatenate([gauge.sizes.ravel() for gauge in self.gauges])[bands.rate]
        bands = bands._replace(stiffness=sizes / sizes.mean())
        means = np.bincount(bands.level, sizes * rates[bands.rate])[bands.level]
        apart = rates[bands.rate] - means / np.bincount(bands.level, sizes)[bands.level]
        # Times a fall in the rates, this gives the share of the groups' spread that it closes.
        self.counted, self.closing = bands.rate, sizes * apart / max(sizes @ apart**2, 1e-30)
        needed = bands.excess(rates, fit_levels(rates, levels, bands)) @ self.closing
        target = np.clip(needed * (_PENALTYS_SHARE if is_corrected else 1.1), 0.01, 0.98)
        # In steps of two, so that the bounds of a path share a few trainings.
        self.odds = 2.0 ** round(math.log2(_odds(target)))
        self.is_needed = self.odds > 0.1 or not is_corrected
        self.most = _MOST_WEIGHT * (1 if is_corrected else 10)
        self.weight = min(_EVEN_WEIGHT * self.odds, self.most)

        order = np.random.default_rng(0).permutation(free.outputs.shape[1])
        self.rows = np.sort(order[:_WATCHED_ROWS])
        self.cells = [gauge.cells.take(self.rows) for gauge in self.gauges]
        self.before = self._rates(free.outputs[:, self.rows])

    def _can_move(self, gauge: Gauge) -> bool:
        return gauge.criterion.conditioning_labels != []

    @property
    def key(self) -> bytes:
        """Guides with the same key lead a training the same way."""
        return np.r_[self.odds, self.counted, self.closing].tobytes()

    def update(self, scores: Scores) -> float:
        """The next weight, from the ``scores`` of its ``rows``."""
        rates = self._rates(self.free.as_steered(scores.out_of_fold(scores.outputs)))
        closed = float(np.clip(self.closing @ np.nan_to_num(self.before - rates), 0, 0.99))
        lag = self.odds / max(_odds(closed), self.odds / 9)
        # Half a step, since the network has not yet caught up with the last one.
        self.weight = min(self.weight * math.sqrt(lag), self.most)
        return self.weight

    def _rates(self, outputs: np.ndarray) -> np.ndarray:
        decided, pairs = self.decisions.decide(outputs), zip(self.gauges, self.cells, strict=True)
        rates = [gauge.criterion.rates(cells.table(decided)).ravel() for gauge, cells in pairs]
        return np.concatenate(rates)[self.counted]


def _odds(share: float) -> float:
    return share / (1 - share)


class PriceGuide(_Guide):
    """A signed multiplier for each rate, which the loss charges to the rows that count in it.

    Each update is a step of the method of multipliers. How far a group's rate answers a price is
    not known, so its step grows while the rate lags, and shrinks once it overshoots.
    """

    def __init__(self, free: HeldOut) -> None:
        super().__init__(free)
        # A bound on all rows together is a matter for the threshold alone.
        self.is_needed &= any(self.gauges[place].partition.by for place in self.goal.places)
        if self.is_needed:
            self.worth = self.decisions.worth
            self.layout = Layout(self.gauges, self.goal)
            self.levels = self.layout.first_levels(self.start.readings)
            self.multipliers = self.left = self.layout.zeros()
            # A price above a decision's worth would leave the loss blind to the labels.
            self.steps = np.full(len(self.left), _FIRST_STEP * self.worth.min())

    def update(self, scores: Scores) -> list[np.ndarray]:
        """For each criterion, what a decision costs a row: (cells, labels, decisions)."""
        layout, gauges = self.layout, self.gauges
        decided = self.decisions.decide(scores.out_of_fold(scores.outputs))
        tables = [(gauge, gauge.cells.table(decided)) for gauge in gauges]
        readings = [gauge.read(table) for gauge, table in tables]
        forecast = self.start._replace(readings=readings).discounted(self.start)
        rates, aims = layout.flat_rates(forecast.readings), aims_of(gauges, forecast, self.goal)
        totals = [g.criterion.totals(g.criterion.among, table).ravel() for g, table in tables]
        total = len(decided) if self.free.weights is None else self.free.weights.sum()
        shares = (np.concatenate(totals) / total).clip(1 / len(decided))

        bands = layout.bands(aims, forecast.readings, self.levels, self.multipliers)
        # A rate near 0 or 1 has few rows within reach of a price, and takes a higher one.
        stiffness = self.steps * (shares / (4 * rates * (1 - rates)).clip(0.1))[bands.rate]
        # Only ratios of stiffness place the levels, and the solver's tolerance suits large ones.
        bands = bands._replace(stiffness=1000 * stiffness, offset=self.multipliers / stiffness)
        self.levels = fit_levels(rates, self.levels, bands)
        excess = bands.excess(rates, self.levels)
        left = excess - bands.offset
        kept = left * self.left / np.maximum(self.left**2, 1e-5)
        self.steps *= np.select([kept > _SHORTER, kept < 0], [_LONGER, _SHORTER], 1)
        self.multipliers, self.left = stiffness * excess, left

        per_row = np.bincount(bands.rate, self.multipliers, len(rates)) / shares
        parts = (np.split(each, layout.rate_starts[1:-1]) for each in (per_row, rates))
        return [_prices(*each) for each in zip(gauges, *parts, strict=True)]


def _prices(gauge: Gauge, per_row: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """A row changes a rate by its hits, less the rate times its part in the denominator."""
    criterion, (n_strata, n_groups, *rest) = gauge.criterion, gauge.cells.shape
    per_row, rates = (each.reshape(n_strata, -1, n_groups) for each in (per_row, rates))
    prices = np.einsum("srg,rld->sgld", per_row, criterion.hits)
    prices -= np.einsum("srg,rld->sgld", per_row * rates, criterion.among)
    return prices.reshape(-1, *rest)
