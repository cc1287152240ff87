"""What a population's rates may be, given those of a sample."""

from typing import NamedTuple, Self

import numpy as np

from skfairdc.constraints._cells import Cells
from skfairdc.constraints._criterion import Criterion


class Uncertain(NamedTuple):
    """Measured ``rates`` (rates, groups), NaN if left out, and draws of the population's."""

    rates: np.ndarray
    draws: np.ndarray

    @classmethod
    def of(cls, criterion: Criterion, cells: Cells, table: np.ndarray, normal: np.ndarray) -> Self:
        rates = criterion.rates(table)
        draws = criterion.rates(cells.resampled(table, normal))
        return cls(rates, np.where(np.isnan(rates), np.nan, draws))

    @property
    def errors(self) -> np.ndarray:
        """The standard error of each rate, or 0."""
        return np.nan_to_num(self.draws.std(0))

    def pooled(self) -> np.ndarray:
        """(rates, 1): the groups' mean, in which a better measured group counts for more."""
        weights = np.nan_to_num(1 / self.draws.var(0).clip(1e-12))
        total = np.nansum(weights * self.rates, axis=1) / weights.sum(1).clip(1e-30)
        return total[:, None]

    def chance(self, criterion: Criterion) -> np.ndarray:
        """Draws of how much worse than the truth its value would look if all groups were equal."""
        # The rate of all rows. In ``pooled``, a group with nobody selected outweighs the rest.
        means = self.draws.mean(0)
        sizes = np.nan_to_num(means * (1 - means) / self.draws.var(0).clip(1e-12)) + 1e-12
        level = np.nansum(sizes * self.rates, 1, keepdims=True) / sizes.sum(1, keepdims=True)
        equal = np.where(np.isnan(self.rates), np.nan, level)
        values = (
            criterion.value(each) for each in (equal + self.draws - self.draws.mean(0), equal)
        )
        with_errors, without = map(criterion.worse_if_greater, values)
        return with_errors - without

    def interval(self, criterion: Criterion) -> tuple[float, float]:
        """A 95% interval for the criterion's value.

        Noise makes the worst of several groups look worse, so a plain bootstrap would never cover
        a true gap of zero. The better end takes off as much as chance alone could give.
        """
        values = (criterion.value(each) for each in (self.rates, self.draws))
        measured, draws = map(criterion.worse_if_greater, values)
        best, worst = np.quantile(draws, [0.025, 0.975])
        best = np.minimum(best, measured - np.quantile(self.chance(criterion), 0.95))
        ends = criterion.worse_if_greater(np.clip([best, np.maximum(worst, measured)], 0, 1))
        return float(ends.min()), float(ends.max())
