"""A request laid over the rows: which cells are compared, and which a model must tell apart."""

import copy
import math
import zlib
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skfairdc._warnings import warn
from skfairdc.constraints._cells import Cells, Partition
from skfairdc.constraints._criterion import Criterion
from skfairdc.inputs import FEWEST_ROWS, Sample, duplicating_columns
from skfairdc.steering._folds import Folds, deal_folds
from skfairdc.steering._request import LEVELS, Request

# At each of these limits, a fit on 20,000 rows stays within a minute and 4 GB.
_MOST_CELLS, _MOST_CLASSES = 500, 100
_MOST_RATES, _MOST_RATES_WITHIN_LABELS = 5000, 1000  # cells times classes
_MOST_SCORES = 2**25  # rows times cells times classes
_FEWEST_KEPT = 500  # rows of a cell, whatever they cost
# Under correction="known", the weight of the inferred groups where they are needed too.
_SECOND_OPINION = 0.2
_SURELY_SOME = 10  # expected rows, of which chance leaves none once in 20,000 times


class Labelled(NamedTuple):
    """Rows with their coded targets, and their weights in the loss if those differ.

    Under an objective, ``payoffs`` has the worth of each outcome: (labels, decisions, n).
    """

    sample: Sample
    targets: Any
    costs: np.ndarray | None
    payoffs: np.ndarray | None = None


class Source(NamedTuple):
    """Of a membership: cells that are inferred, or that are read from the attribute."""

    partition: int  # its place in the plan
    columns: np.ndarray  # for each cell, its place in the membership
    n_labels: int  # 1, unless the cell is inferred given the label
    is_known: bool
    weight: float = 1.0  # among the sources of its partition

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_labels, int(self.columns.max()) + 1

    @property
    def shares(self) -> np.ndarray:
        """For each cell, how much of its column's probability counts as its own."""
        return self.weight / np.bincount(self.columns)[self.columns]


class Plan:
    """The rows that are measured are the validation rows, or else all the training rows.

    Attributes
    ----------
    criteria : list of Criterion
        The constraints' and last, unless there are many classes, that of all rows together.
    partitions, places : list of Partition, and for each criterion the place of its own
    training_codes, measured_codes : list of arrays
        For each partition, the cells of the rows.
    sources : list of Source
        Those that are inferred come first.
    sampling_rates : array or None
        The probability that a measured row is steered on, if there are too many. Large cells
        are thinned most.
    """

    def __init__(self, request: Request, training: Labelled, validation: Labelled | None) -> None:
        self.request, self.training, self.validation = request, training, validation
        self.measured = measured = validation or training
        attribute, criteria = measured.sample.attribute, request.criteria()
        self.constraints = [each for each in criteria if attribute is not None or each.by == ()]
        self.criteria = self.constraints + request.volume()
        if measured.targets is None and any(each.needs_labels for each in self.criteria):
            names = [each.name for each in self.criteria if each.needs_labels]
            raise ValueError(f"X_val needs y_val, since {names[0]} depends on the labels.")

        columns = [Partition.columns(attribute, each.by, each.within) for each in self.criteria]
        distinct = [each for place, each in enumerate(columns) if each not in columns[:place]]
        self.places = [distinct.index(each) for each in columns]
        self.partitions = [self._partition(*each) for each in distinct]
        pairs = zip(self.criteria, self.places, strict=True)
        self.criteria = [each.among_groups(self.partitions[p].groups) for each, p in pairs]
        self.measured_codes = self._codes(measured.sample)
        self.training_codes = self._codes(training.sample) if validation else self.measured_codes
        if validation is not None:
            self._check_no_group_is_absent()
        self.sources = self._sources()
        self.sampling_rates = self._sampling_rates()

    def blind(self, **changes: Any) -> Plan:
        """For a model that neither infers the groups nor reads them."""
        plan = copy.copy(self)
        plan.request, plan.sources = replace(self.request, correction=False, **changes), []
        return plan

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

    @property
    def counting(self) -> str:
        """All that the counts of a model's decisions depend on. Bounds are no part of it."""
        rates = [
            (
                each.hits.tobytes(),
                each.among.tobytes(),
                each.is_parity,
                each.reference,
                each.guarded,
            )
            for each in self.criteria
        ]
        request = replace(self.request, constraints=(), max_gap=0, agg="max", confidence=None)
        return repr((self.design, self.places, hash(tuple(rates)), request))

    def inferred_targets(self) -> np.ndarray:
        """(training rows, inferred sources): the flat place of label and cell; -1 if unknown."""
        targets = np.empty((len(self.training.sample), len(self.inferred)), np.int64)
        for place, source in enumerate(self.inferred):
            codes, (n_labels, width) = self.training_codes[source.partition], source.shape
            labels = self.training.targets if n_labels > 1 else 0
            targets[:, place] = np.where(codes < 0, -1, labels * width + source.columns[codes])
        return targets

    def folds(self, cv: float, seed: int) -> Folds:
        """For ``cv`` members, or for one that leaves out this share; or for validation rows."""
        sample, scored = self.training.sample, self.rows_to_score()
        if self.validation is not None:
            n_measured = len(self.validation.sample)
            return Folds(1, np.ones(len(sample), int), scored, np.zeros(n_measured, int)[scored])
        persons = None if sample.persons is None else sample.persons.codes
        cells = self.training_codes if self.request.correction else []
        dealt = deal_folds([self.training.targets, *cells], cv, seed, persons)
        folds = Folds(int(cv), dealt, scored, dealt[scored])
        return folds if cv > 1 else folds.first_alone()

    def fingerprint(self) -> int | None:
        """Of what the folds depend on, which a warm start must share."""
        if self.validation is not None:
            return None
        persons = self.training.sample.persons
        keys = [*self.training_codes, self.training.targets, *([persons.codes] if persons else [])]
        return zlib.crc32(b"".join(key.tobytes() for key in keys))

    @cached_property
    def tilt(self) -> np.ndarray:
        """What class weights add to the logits of a model that is fitted under them."""
        (sample, targets, costs, _), n_classes = self.training, self.request.n_outputs
        if costs is None or costs is sample.weights:
            return np.zeros(n_classes)
        weighted, plain = (
            np.bincount(targets, each, n_classes) for each in (costs, sample.weights)
        )
        return np.log((weighted / plain.clip(1e-30) / costs.max()).clip(1e-12))

    def cells(self, place: int) -> Cells:
        """The measured rows, as the criterion at this place counts them."""
        criterion, partition = self.criteria[place], self.places[place]
        sample = self.measured.sample
        shape: Any = *self.partitions[partition].shape, *criterion.hits.shape[1:]
        labels = self.measured.targets if criterion.needs_labels else None
        persons = None if sample.persons is None else sample.persons.codes
        return Cells(self.measured_codes[partition], shape, labels, sample.weights, persons)

    def joint(
        self, place: int, probabilities: np.ndarray, memberships: list[np.ndarray]
    ) -> np.ndarray:
        """(cells, labels, n): the probability of each cell and label that a criterion counts."""
        partition, needs_labels = self.places[place], self.criteria[place].needs_labels
        n_cells = np.prod(self.partitions[partition].shape)
        # With no source, nothing tells the cells apart.
        given: Any = np.full((1, n_cells, probabilities.shape[1]), 1 / n_cells)
        if own := self._sources_of(partition):
            given = sum(memberships[at][:, each.columns] * each.shares[:, None] for at, each in own)
        if needs_labels or len(given) > 1:
            given = given * probabilities[:, None]
        return (given if needs_labels else given.sum(0)[None]).swapaxes(0, 1)

    def gains_by_source(self, gains: np.ndarray) -> list[np.ndarray]:
        """A correction's tables, from the gains for each criterion's ``joint`` in turn."""
        widths = [each.shape[1] for each in self.sources]
        tables, start = [np.zeros((1, width, gains.shape[1])) for width in (*widths, 1)], 0
        for criterion, partition in zip(self.criteria, self.places, strict=True):
            shape = math.prod(self.partitions[partition].shape), *criterion.hits.shape[1:]
            table = gains[start : (start := start + shape[0] * shape[1])].reshape(shape)
            own = self._sources_of(partition)
            for at, source in own:
                merged = np.zeros((source.shape[1], *shape[1:]))
                np.add.at(merged, source.columns, table * source.shares[:, None, None])
                n_labels = max(source.n_labels, shape[1])
                tables[at] = tables[at] + merged.swapaxes(0, 1) * np.ones((n_labels, 1, 1))
            if not own:
                tables[-1] = tables[-1] + table.mean(0)[:, None]
        return tables

    def _sources_of(self, partition: int) -> list[tuple[int, Source]]:
        return [(at, each) for at, each in enumerate(self.sources) if each.partition == partition]

    def _sampling_rates(self) -> np.ndarray | None:
        n_outputs, n_rows = self.request.n_outputs, len(self.measured.sample)
        width = sum(source.shape[1] for source in self.sources)
        width += len(LEVELS) * (self.request.is_of_distributions and width > 0)
        most = _MOST_SCORES / max(max(n_outputs, 2) * width, 1)
        if n_rows <= most:
            return None
        rates = np.zeros(n_rows)
        for source in self.sources:
            cells = self.measured_codes[source.partition] + 1
            cells = cells * n_outputs + self.measured.targets if source.n_labels > 1 else cells
            sizes = np.bincount(cells)
            ascending = np.sort(sizes)
            left = most / len(self.sources) - ascending.cumsum() + ascending
            quota = max((left / np.arange(len(sizes), 0, -1)).max(), _FEWEST_KEPT)
            rates = np.maximum(rates, np.minimum(quota / sizes[cells], 1))
        return rates

    def rows_to_score(self) -> Any:
        """The measured rows on which a model is steered: all of them, unless they are too many."""
        if (rates := self.sampling_rates) is None:
            return slice(None)
        # Not a plain seed, whose draws may be the very ones that a simulated X was made of.
        draws = np.random.default_rng([len(rates), 2]).random(len(rates))
        return np.flatnonzero(draws < rates)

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
            # A threshold for each group can match one rate. Matching two takes a second way to
            # order the group's rows, where other tools draw lots.
            n_rates = sum(len(each.hits) for each in criteria if each.is_parity)
            weight = 1.0
            if correction == "known":
                weight = _SECOND_OPINION if needs_labels and n_rates > 1 else 0.0
                known.append(Source(place, np.arange(len(sizes)), 1, True, 1 - weight))
            if weight:
                # Cells that are too small to steer are inferred as one.
                large = sizes >= FEWEST_ROWS
                columns = np.where(large, large.cumsum() - 1, large.sum())
                n_labels = self.request.n_outputs if needs_labels else 1
                inferred.append(Source(place, columns, n_labels, False, weight))
        return inferred + known


def warn_of_duplicates(X: Any, attribute: Any) -> None:
    if names := duplicating_columns(X, attribute):
        warn(
            f"The columns {names[:10]} of X duplicate sensitive_features, so the model reads "
            "the attribute when it predicts. Drop them, or pass their names as the attribute."
        )
