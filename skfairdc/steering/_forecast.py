"""What a model would do on new rows, told from rows that it was not trained on."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from skfairdc.constraints._cells import Cells, Partition
from skfairdc.constraints._criterion import Criterion
from skfairdc.constraints._intervals import Uncertain
from skfairdc.inputs import FEWEST_ROWS
from skfairdc.steering._correction import Correction, Scores
from skfairdc.steering._decisions import Decisions

_MOST_DRAWS, _FEWEST_DRAWS, _DRAWN_CELLS = 2000, 100, 200_000
# In standard errors. Over 60 fits to four races, new rows fell short by about 0.15 of one.
_LUCK = 0.3
_CHUNK_CELLS = 2**18  # of scores, which stay in cache


class Gauge:
    """A criterion on the rows that are measured, whose uncorrected decisions are given.

    Gauges with one ``stream`` share their random draws, as those on the same cells should.

    Attributes
    ----------
    sizes : array of shape (strata × rates, groups)
        The effective number of rows that each rate is taken on.
    steered, counted : boolean arrays of that shape
        The rates with rows enough to steer on; and those in the estimate, which where nothing can
        be steered still counts what little there is.
    """

    def __init__(
        self,
        criterion: Criterion,
        partition: Partition,
        cells: Cells,
        decisions: np.ndarray,
        stream: int,
    ) -> None:
        self.criterion, self.partition, self.cells = criterion, partition, cells
        self.stream, independent = stream, cells.table(decisions) / cells.units
        self.sizes = criterion.totals(criterion.among, independent).round(6)
        large = self.sizes >= FEWEST_ROWS
        self.steered = large & (large.sum(1, keepdims=True) > criterion.is_parity)
        self.counted = self.steered if self.steered.any() else self.sizes > 0

    @cached_property
    def _normal(self) -> np.ndarray:
        """The same draws each time, in opposite pairs."""
        count = np.clip(_DRAWN_CELLS // np.prod(self.cells.shape), _FEWEST_DRAWS, _MOST_DRAWS)
        rng = np.random.default_rng(self.stream)
        normal = rng.standard_normal((count // 2, *self.cells.shape), dtype=np.float32)
        return np.concatenate([normal, -normal])

    def read(self, table: np.ndarray) -> Uncertain:
        """Steering pins the measured rates, so the true ones lie a sampling error away."""
        rates, draws = Uncertain.of(self.criterion, self.cells, table, self._normal)
        # A group of which nobody is selected any more has no precision, and that is no parity.
        rates = np.where(self.counted, np.nan_to_num(rates), np.nan)
        # With the draws innermost, numpy reduces over a few groups in long, vectorised loops.
        draws = np.asfortranarray(draws)
        return Uncertain(rates, np.add(rates, np.nan_to_num(draws - draws.mean(0)), order="F"))


class Forecast(NamedTuple):
    """Of one correction, on the rows that are measured."""

    out_of_fold: np.ndarray  # (outputs, n): corrected, from the member not trained on the row
    readings: list[Uncertain]  # for each gauge

    def discounted(self, start: "Forecast") -> "Forecast":
        """With a part of each rate's move from the ``start`` put down to luck.

        Between two groups, steering only chooses how far to go, which flatters nothing. Among more
        rates it also chooses a way, and favours one on which the measured rows happen to respond.
        """
        n_rates = sum(int(np.sum(~np.isnan(each.rates))) for each in self.readings)
        readings, freedom = [], 1 - 2 / max(n_rates, 2)
        for (rates, draws), first in zip(self.readings, start.readings, strict=True):
            most = _LUCK * freedom * draws.std(0)
            back = (first.rates - rates).clip(-most, most)
            readings.append(Uncertain(rates + back, draws + back))
        return self._replace(readings=readings)


class Forecaster(NamedTuple):
    """``shares`` has, for each gauge, the weight of each row in each cell: (n, cells)."""

    scores: Scores
    decisions: Decisions
    gauges: Sequence[Gauge]
    shares: Sequence[np.ndarray]

    def __call__(self, correction: Correction) -> Forecast:
        """The rates of the out-of-fold decisions, moved as pooling the members moves them."""
        moved = self._moved(correction)
        out_of_fold = self.scores.out_of_fold(moved) - correction.shift[:, None].astype(moved.dtype)
        decided = self.decisions.decide(out_of_fold)
        tables = [gauge.cells.table(decided) for gauge in self.gauges]
        if (n_members := len(self.scores.outputs)) > 1:
            pooled, *alone = self._decisions_in_sample(correction, moved)
            # Pooling k members removes the share 1 − 1/k of their noise, and here k is one less.
            scale = (1 - 1 / n_members) / (1 - 1 / (n_members - 1))
            # Members that memorise agree on their own rows, which then tell little of new ones.
            among, against = (np.mean(alone[0] != each) + 1e-9 for each in (alone[1], decided))
            scale *= min(among / against, 1) ** 2
            for table, gauge, shares in zip(tables, self.gauges, self.shares, strict=True):
                count = partial(gauge.cells.shared_table, shares)
                table += scale * (count(pooled) - np.mean([count(each) for each in alone], axis=0))
        pairs = zip(self.gauges, tables, strict=True)
        return Forecast(out_of_fold, [gauge.read(table.clip(0)) for gauge, table in pairs])

    def _decisions_in_sample(self, correction: Correction, moved: np.ndarray) -> list[np.ndarray]:
        """By the members that were trained on each row: together, and then each alone."""
        others = np.arange(len(moved) - 1)[:, None, None] >= self.scores.folds
        moved = np.where(others, moved[1:], moved[:-1])
        pooled = correction.pooled(moved) + self.decisions.anchor
        alone = moved - correction.shift[:, None].astype(moved.dtype)
        return [self.decisions.decide(each) for each in (pooled, *alone)]

    def final(self, correction: Correction) -> np.ndarray:
        """The outputs of the final model, before any temperature."""
        return correction.pooled(self._moved(correction)) + self.decisions.anchor

    def _moved(self, correction: Correction) -> np.ndarray:
        outputs, memberships, _ = self.scores
        step = 256 + _CHUNK_CELLS // sum(each[..., 0].size for each in (outputs, *memberships))
        chunks = (np.s_[..., at : at + step] for at in range(0, outputs.shape[-1], step))
        moved = [correction.moved(outputs[c], [each[c] for each in memberships]) for c in chunks]
        return np.concatenate(moved, axis=-1)
