"""A request laid over the rows: which cells are compared, and which a model must tell apart."""

from typing import Any, NamedTuple

import numpy as np

from skfairdc._warnings import warn
from skfairdc.constraints._cells import Cells, Partition
from skfairdc.constraints._criterion import Criterion
from skfairdc.inputs import FEWEST_ROWS, Sample, duplicating_columns
from skfairdc.steering._correction import Correction
from skfairdc.steering._folds import FOLDS, deal_folds
from skfairdc.steering._request import Request

# At each of these limits, a fit on 20,000 rows stays within a minute and 4 GB.
_MOST_CELLS, _MOST_CLASSES = 500, 100
_MOST_RATES, _MOST_RATES_WITHIN_LABELS = 5000, 1000  # cells times classes
_MOST_SCORES = 2**26  # rows times multipliers
_FEWEST_KEPT = 500  # rows of a cell, whatever they cost
_SURELY_SOME = 10  # expected rows, of which chance leaves none once in 20,000 times


class Labelled(NamedTuple):
    """Rows with their coded targets, and their weights in the loss if those differ."""

    sample: Sample
    targets: Any
    costs: np.ndarray | None


class Source(NamedTuple):
    """Of a membership: cells that are inferred, or that are read from the attribute."""

    partition: int  # its place in the plan
    columns: np.ndarray  # for each cell, its place in the membership
    n_labels: int  # 1, unless the cell is inferred given the label
    is_known: bool

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_labels, int(self.columns.max()) + 1


class Plan:
    """The rows that are measured are the validation rows, or else all the training rows.

    Attributes
    ----------
    criteria : list of Criterion
        The constraints' and last, if there is one, the budget's.
    partitions, places : list of Partition, and for each criterion the place of its own
    training_codes, measured_codes : list of arrays
        For each partition, the cells of the rows.
    sources : list of Source
        Those that are inferred come first.
    """

    def __init__(self, request: Request, training: Labelled, validation: Labelled | None) -> None:
        self.request, self.training, self.validation = request, training, validation
        self.measured = measured = validation or training
        attribute, criteria = measured.sample.attribute, request.criteria()
        self.constraints = [each for each in criteria if attribute is not None or each.by == ()]
        self.criteria = self.constraints + request.budget()
        if measured.targets is None and any(each.needs_labels for each in self.criteria):
            names = [each.name for each in self.criteria if each.needs_labels]
            raise ValueError(f"X_val needs y_val, since {names[0]} depends on the labels.")

        columns = [Partition.columns(attribute, each.by, each.within) for each in self.criteria]
        distinct = [each for place, each in enumerate(columns) if each not in columns[:place]]
        self.places = [distinct.index(each) for each in columns]
        self.partitions = [self._partition(*each) for each in distinct]
        self.measured_codes = self._codes(measured.sample)
        self.training_codes = self._codes(training.sample) if validation else self.measured_codes
        if validation is not None:
            self._check_no_group_is_absent()
        self.sources = self._sources()

    @property
    def inferred(self) -> list[Source]:
        return [source for source in self.sources if not source.is_known]

    @property
    def known(self) -> list[Partition]:
        return [self.partitions[source.partition] for source in self.sources if source.is_known]

    def criteria_of(self, partition: int) -> list[Criterion]:
        return [each for each, p in zip(self.criteria, self.places, strict=True) if p == partition]

    def independence(self) -> list[tuple[int, list[int] | None]]:
        """The partitions that predictions should not depend on, each within some labels or None."""
        aims: list[tuple[int, list[int] | None]] = []
        for place in range(len(self.partitions)):
            labels = [each.conditioning_labels for each in self.criteria_of(place)]
            aims += [(place, None)] * (None in labels)
            if within := sorted({label for each in labels for label in each or ()}):
                aims.append((place, within))
        return aims

    @property
    def design(self) -> str:
        """All that a model's training depends on. Plans that differ only in bounds share it."""
        columns = [(each.by, each.within) for each in self.partitions if each.by]
        return repr((columns, [each.shape for each in self.inferred], self.independence()))

    def inferred_targets(self) -> np.ndarray:
        """(training rows, inferred sources): the flat place of label and cell; -1 if unknown."""
        targets = np.empty((len(self.training.sample), len(self.inferred)), np.int64)
        for place, source in enumerate(self.inferred):
            codes, (n_labels, width) = self.training_codes[source.partition], source.shape
            labels = self.training.targets if n_labels > 1 else 0
            targets[:, place] = np.where(codes < 0, -1, labels * width + source.columns[codes])
        return targets

    def folds(self, seed: int) -> np.ndarray:
        """For each training row, the member that leaves it out; -1 if there are validation rows."""
        sample = self.training.sample
        if self.validation is not None:
            return np.full(len(sample), -1)
        persons = None if sample.persons is None else sample.persons.codes
        cells = self.training_codes if self.request.correction else []
        return deal_folds([self.training.targets, *cells], FOLDS, seed, persons)

    def cells(self, place: int, n_decisions: int) -> Cells:
        """The measured rows, as the criterion at this place counts them."""
        criterion, partition, (sample, targets, _) = (
            self.criteria[place],
            self.places[place],
            self.measured,
        )
        shape = *self.partitions[partition].shape, criterion.hits.shape[1], n_decisions
        labels = targets if criterion.needs_labels else None
        persons = None if sample.persons is None else sample.persons.codes
        return Cells(self.measured_codes[partition], shape, labels, sample.weights, persons)

    def chances(self) -> np.ndarray | None:
        """Each measured row's of being steered on, if there are too many. Large cells give way."""
        n_outputs, n_rows = self.request.n_outputs, len(self.measured.sample)
        width = sum(source.shape[1] for source in self.sources)
        most = _MOST_SCORES / max(n_outputs * Correction.n_bases(n_outputs) * width, 1)
        if n_rows <= most:
            return None
        chances = np.zeros(n_rows)
        for source in self.sources:
            cells = self.measured_codes[source.partition] + 1
            cells = cells * n_outputs + self.measured.targets if source.n_labels > 1 else cells
            sizes = np.bincount(cells)
            ascending = np.sort(sizes)
            left = most / len(self.sources) - ascending.cumsum() + ascending
            quota = max((left / np.arange(len(sizes), 0, -1)).max(), _FEWEST_KEPT)
            chances = np.maximum(chances, np.minimum(quota / sizes[cells], 1))
        return chances

    def check_for_steering(self) -> None:
        n_cells = sum(int(np.prod(each.shape)) for each in self.partitions if each.by)
        if n_cells > _MOST_CELLS:
            raise ValueError(
                f"The constraints compare {n_cells} groups, counted in each stratum, and at most "
                f"{_MOST_CELLS} can be steered. Merge groups."
            )
        n_classes, needs_labels = self.request.n_outputs, any(c.needs_labels for c in self.criteria)
        most = _MOST_RATES_WITHIN_LABELS if needs_labels else _MOST_RATES
        if n_classes > _MOST_CLASSES or n_cells * n_classes > most:
            raise ValueError(
                f"There are {n_classes} classes and {n_cells} groups. These constraints can be "
                f"steered for at most {_MOST_CLASSES} classes, and {most:,} for the product of the "
                "two. Merge classes or groups, or give a network a numeric fairness_weight."
            )

    def warn_of_duplicates(self) -> None:
        sample, columns = self.training.sample, {p for each in self.partitions for p in each.by}
        if sample.attribute is not None and self.request.correction != "known":
            warn_of_duplicates(sample.X, sample.attribute.select(sorted(columns)))

    def _partition(self, by: list[int], within: list[int]) -> Partition:
        sample, trained = self.measured.sample, self.training.sample.attribute
        partition = Partition.learn(sample.attribute, by, within, sample.weights)
        return partition.extended(trained) if self.validation and trained else partition

    def _codes(self, sample: Sample) -> list[np.ndarray]:
        return [
            each.codes(sample.attribute, len(sample))
            if sample.attribute or not each.by
            else np.full(len(sample), -1)
            for each in self.partitions
        ]

    def _sizes(self, codes: list[np.ndarray], partition: int) -> np.ndarray:
        n_cells = np.prod(self.partitions[partition].shape)
        return np.bincount(codes[partition] + 1, minlength=n_cells + 1)[1:]

    def _check_no_group_is_absent(self) -> None:
        for place, partition in enumerate(self.partitions):
            trained, found = (
                self._sizes(codes, place).reshape(partition.shape).sum(0)
                for codes in (self.training_codes, self.measured_codes)
            )
            expected = trained / max(trained.sum(), 1) * found.sum()
            if len(absent := np.flatnonzero((found == 0) & (expected >= _SURELY_SOME))):
                raise ValueError(
                    f"The validation rows have none of the groups "
                    f"{[partition.groups[group] for group in absent]}, so nothing would hold "
                    "their rates. Give rows of every group of the training rows."
                )

    def _sources(self) -> list[Source]:
        inferred, known, correction = [], [], self.request.correction
        for place, partition in enumerate(self.partitions):
            if not (correction and partition.by):
                continue
            criteria, sizes = self.criteria_of(place), self._sizes(self.training_codes, place)
            needs_labels = any(each.needs_labels for each in criteria)
            if correction == "known":
                known.append(Source(place, np.arange(len(sizes)), 1, True))
            # A threshold for each group can match one rate. Matching two takes a second way to
            # order the group's rows, where other tools draw lots.
            n_rates = sum(len(each.hits) for each in criteria if each.is_parity)
            if correction != "known" or (needs_labels and n_rates > 1):
                # Cells that are too small to steer are inferred as one.
                large = sizes >= FEWEST_ROWS
                columns = np.where(large, large.cumsum() - 1, large.sum())
                n_labels = self.request.n_outputs if needs_labels else 1
                inferred.append(Source(place, columns, n_labels, False))
        return inferred + known


def warn_of_duplicates(X: Any, attribute: Any) -> None:
    if names := duplicating_columns(X, attribute):
        warn(
            f"The columns {names[:10]} of X duplicate sensitive_features, so the model reads "
            "the attribute when it predicts. Drop them, or pass their names as the attribute."
        )
