"""Saying when a batch has far more missing or unseen values than the training rows had."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import bdtrc

from skfairdc._warnings import warn
from skfairdc.inputs._categories import AMBIGUOUS, UNSEEN, Categories
from skfairdc.inputs._columns import column_name
from skfairdc.inputs._containers import Table, as_dense
from skfairdc.inputs._spelling import meaning

# Real batches are not random samples: they are one week's rows, or one town's. So a column may
# have ten times the odds of a gap that it had in training, and a twentieth of its rows besides.
_TOLERATED_ODDS, _TOLERATED_SHARE = 10, 0.05
_CHANCE = 1e-9  # of a false alarm at that rate, in one column of one batch
_FEWEST_ROWS = 7  # with fewer, no count is as unlikely as that
_MOST_OF_ONE_NEWCOMER = 0.85  # share of a batch that one new value of an open-ended column may have
_FAR = 3  # widths of the training range, beyond its ends
_SAMPLE_ROWS, _SAMPLE_CELLS = 2000, 200_000  # of the numbers that are looked at

# Among a frame's ``attrs``, it says that a wrapper has checked the rows. Recoding may since have
# blanked unseen categories, which a network inside the wrapper must not report again as missing.
CHECKED = "skfairdc.checked"


class Coded(NamedTuple):
    """A column of categories. Row i holds ``distinct[rows[i]]``, whose code is in ``codes``."""

    position: int
    categories: Categories
    distinct: list[Any]
    codes: np.ndarray
    rows: np.ndarray

    def are_missing(self) -> np.ndarray:
        missing = self.categories.missing_codes
        return np.array([code in missing for code in self.codes.tolist()])


class ReadTable(NamedTuple):
    """A table that has been read: the columns at the positions ``numeric``, and the others."""

    X: Table
    numeric: np.ndarray
    numbers: Table
    coded: list[Coded]

    def blank_rows(self) -> np.ndarray:
        """The positions of the rows in which every cell is missing or unseen."""
        numbers, none = self.numbers, np.empty(0, int)
        if len(self.numeric) + len(self.coded) < self.X.shape[1] or sparse.issparse(numbers):
            return none  # other columns are the model's to read, and a sparse row's gaps are zeros
        # The first column nearly always leaves no row to look at.
        rows = np.flatnonzero(np.isnan(numbers[:, :1]).all(1))
        if not len(rows):
            return none
        rows = rows[np.isnan(numbers[rows]).all(1)]
        for each in self.coded:
            rows = rows[(each.are_missing() | (each.codes == UNSEEN))[each.rows[rows]]]
        return rows


@dataclass(frozen=True)
class Usual:
    """What the training rows lead one to expect.

    Attributes
    ----------
    missing_rates : array
        Of the numeric columns, and then of the categorical ones.
    low, high : array
        For each numeric column, the values beyond which a number counts as unseen.
    has_blank_rows : bool
        Whether a row in which nothing can be read is to be expected now and then.
    """

    missing_rates: np.ndarray
    low: np.ndarray
    high: np.ndarray
    has_blank_rows: bool

    @classmethod
    def of(cls, batch: ReadTable) -> Self:
        numbers = _sample(batch.numbers, 10)
        missing = np.isnan(numbers)
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        is_low, is_high = numbers == low, numbers == high
        # Two values that are both common are a code, such as 0 and 1, and a third is a new one.
        is_code = (
            (is_low | is_high | missing).all(0) & (is_low.sum(0) > 100) & (is_high.sum(0) > 100)
        )
        margin = np.where(is_code, 1e-6, _FAR) * (high / 2 - low / 2).clip(max=1e300) * 2
        margin = np.where(low == high, np.maximum(np.abs(low), 1) * _FAR, margin)
        rates = [*missing.mean(0), *(each.are_missing()[each.rows].mean() for each in batch.coded)]
        unseen = [0] * len(batch.numeric) + [each.categories.unseen_rate for each in batch.coded]
        by_chance = any(unseen) and np.prod(np.add(rates, unseen)) > _CHANCE
        has_blank_rows = bool(by_chance or len(batch.blank_rows()))
        return cls(np.array(rates), low - margin, high + margin, has_blank_rows)

    def check(self, batch: ReadTable) -> None:
        if CHECKED in getattr(batch.X, "attrs", ()):
            return
        findings = [*self._about_numbers(batch), *self._about_categories(batch)]
        blank, n_rows = batch.blank_rows(), batch.X.shape[0]
        if len(blank) == n_rows and (findings or not self.has_blank_rows):
            names = [column_name(batch.X, each) for each in range(min(batch.X.shape[1], 10))]
            raise ValueError(
                f"No value in X can be read: in every column ({', '.join(map(repr, names))}) each "
                "cell is missing, or a category that fit never saw. Prepare X as it was for fit."
            )
        if len(blank) and not self.has_blank_rows:
            findings.append(f"{len(blank):,} rows have no value that can be read: {blank[:5]}")
        if findings:
            warn(
                f"X is unlike the rows of fit, so its predictions and their gap cannot be relied "
                f"on. {'. '.join(findings[:10])}. Prepare X as it was for fit, or fit again."
            )

    def _about_numbers(self, batch: ReadTable) -> Iterator[str]:
        if batch.X.shape[0] < _FEWEST_ROWS or not len(batch.numeric):
            return
        numbers = _sample(batch.numbers, 1)
        n_rows, rates = len(numbers), self.missing_rates[: len(batch.numeric)]
        missing, far = np.isnan(numbers).sum(0), (numbers < self.low) | (numbers > self.high)
        for place in np.flatnonzero(_too_many(missing, n_rows, rates))[:10]:
            name = column_name(batch.X, batch.numeric[place])
            yield _missing(name, missing[place] / n_rows, rates[place])
        for place in np.flatnonzero(_too_many(far.sum(0), n_rows, 0))[:10]:
            yield (
                f"Column {column_name(batch.X, batch.numeric[place])!r} has values unlike any in "
                f"fit, such as {numbers[far[:, place], place][0]:g}, in {far[:, place].mean():.0%} "
                "of rows"
            )

    def _about_categories(self, batch: ReadTable) -> Iterator[str]:
        n_rows, rates = batch.X.shape[0], self.missing_rates[len(batch.numeric) :]
        for each, rate in zip(batch.coded, rates, strict=True):
            if n_rows < _FEWEST_ROWS and each.codes.min() > UNSEEN:
                continue
            name, sizes = column_name(batch.X, each.position), np.bincount(each.rows)
            if _too_many(missing := sizes[each.are_missing()].sum(), n_rows, rate):
                yield _missing(name, missing / n_rows, rate)
            for place in np.flatnonzero(each.codes == AMBIGUOUS)[:1]:
                value = each.distinct[place]
                alike = [
                    known for known in each.categories.names if meaning(known) == meaning(value)
                ]
                yield f"Column {name!r} has {value!r}, which may be any of {alike}"
            unseen = np.flatnonzero(each.codes == UNSEEN)
            if len(unseen) and _too_many_unseen(each, sizes[unseen], n_rows):
                value = each.distinct[unseen[sizes[unseen].argmax()]]
                yield (
                    f"Column {name!r} has values that fit never saw, such as {value!r}, in "
                    f"{sizes[unseen].sum() / n_rows:.0%} of rows, where fit had such as "
                    f"{each.categories.names[0]!r}"
                )


def _too_many_unseen(coded: Coded, sizes: np.ndarray, n_rows: int) -> bool:
    categories, count = coded.categories, sizes.sum()
    if categories.open_ended:
        # In another state, most people were born in a place that may be new to the model.
        count -= sizes.max() * (sizes.max() <= _MOST_OF_ONE_NEWCOMER * n_rows)
    elif categories.are_words and not any(isinstance(each, str) for each in coded.distinct):
        return True  # codes in place of words are no new category, even in a single row
    return bool(_too_many(count, n_rows, categories.unseen_rate))


def _too_many(counts: Any, n_rows: int, usual_rates: Any) -> Any:
    raised = _TOLERATED_ODDS * usual_rates / (1 + (_TOLERATED_ODDS - 1) * usual_rates)
    return bdtrc(counts - 1, n_rows, raised + (1 - raised) * _TOLERATED_SHARE) < _CHANCE


def _missing(name: Any, share: float, usual: float) -> str:
    return f"Column {name!r} is missing in {share:.0%} of rows, against {usual:.0%} in fit"


def _sample(numbers: Table, factor: int) -> np.ndarray:
    """Rows from all over the table. An even step could fall in time with a pattern in them."""
    size = factor * min(_SAMPLE_ROWS, max(50, _SAMPLE_CELLS // max(numbers.shape[1], 1)))
    if numbers.shape[0] > size:
        numbers = numbers[np.sort(np.random.default_rng(0).integers(numbers.shape[0], size=size))]
    return np.asarray(as_dense(numbers), float)
