"""A fitted model's constraints, measured on a new batch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skfairdc.audit._drift import drift_table
from skfairdc.audit._models import check_model
from skfairdc.constraints._cells import Cells, Partition
from skfairdc.constraints._constraints import ROUNDING
from skfairdc.constraints._criterion import Criterion
from skfairdc.constraints._named import class_criteria
from skfairdc.constraints._verdicts import Estimate, distance_estimate, rate_estimate
from skfairdc.inputs import Groups, Sample, Schema, Table, class_codes, read_sample
from skfairdc.metrics._ks import pairwise_distances

# From the worst to the best.
_VERDICTS = BROKEN, UNLABELLED, UNCLEAR, HOLDS = (
    "broken",
    "needs labels",
    "too few rows to tell",
    "holds",
)
_MOST_GROUPS = 1000  # since every pair of them is compared
_UNKNOWN = Estimate(np.nan, np.nan, np.nan)


class BatchCheck(NamedTuple):
    """What :func:`check_batch` found.

    Attributes
    ----------
    constraints : DataFrame
        A row for each: ``constraint``, ``asked``, ``measured``, a 95% interval from ``low`` to
        ``high``, and a ``verdict``. That is "holds" or "broken" if the whole interval says so, and
        else "too few rows to tell", or "needs labels".
    drift : DataFrame, or None without a ``reference``
        A row for each column, the most changed first: its population ``stability_index``, the
        ``p_value`` of a test of no change, whether both say that it has ``drifted``, and a
        ``verdict``: "drifted", "stable" or "too few rows to tell".
    """

    constraints: pd.DataFrame
    drift: pd.DataFrame | None


def check_batch(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sensitive_features: Any = None,
    reference: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> BatchCheck:
    """Whether a fitted model's constraints hold on a new batch, and which columns have drifted.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor of this package. Its parameters say what is measured.
    X : as for ``predict``
    y : array-like of shape (n,), default=None
        Needed only by a rate that depends on the label.
    sensitive_features : as for ``fit``, default=None
        By default the columns of ``X`` that ``fit`` was given by name.
    reference : table like X, default=None
        Earlier rows, such as those of ``fit``, against which drift is measured. A model keeps none.
    sample_weight, groups : as for ``fit``, default=None
        They bear on the constraints, and not on the drift.

    Returns
    -------
    BatchCheck
    """
    check_model(model)
    if sensitive_features is None and model.sensitive_columns_:
        sensitive_features = model.sensitive_columns_
    options = sensitive_features, model.sensitive_type, model.missing_attribute
    sample = read_sample(
        X, y, sample_weight, *options, groups=groups, documents=model._on_documents
    )
    rows = _CheckedBatch(model, sample, X, sensitive_features, sample_weight)
    columns = ["constraint", "asked", "measured", "low", "high", "verdict"]
    table = pd.DataFrame(rows.findings(), columns=columns)
    return BatchCheck(table, None if reference is None else _drift(model, reference, X))


@dataclass(frozen=True)
class _CheckedBatch:
    """The ``sample`` has the rows of positive weight, and the rest is as it was given."""

    model: Any
    sample: Sample
    X: Any
    sensitive_features: Any
    sample_weight: Any

    def findings(self) -> list[tuple[Any, ...]]:
        if not hasattr(self.model, "classes_"):
            return [self._of_distributions("equal distributions")]
        asked = self.model.constraints
        return [
            self._of_distributions(each) if each == "score_parity" else self._of_rates(each)
            for each in dict.fromkeys(asked if isinstance(asked, list | tuple) else [asked])
        ]

    @cached_property
    def _answers(self) -> list[np.ndarray]:
        """The probabilities (n, classes) and the decisions; or a regressor's predictions (n, 1)."""
        if hasattr(self.model, "classes_"):
            answers = self.model._answers(self.X, self.sensitive_features)
        else:
            answers = [
                self.model.predict(self.X, sensitive_features=self.sensitive_features)[:, None]
            ]
        rows = slice(None) if self.sample_weight is None else np.greater(self.sample_weight, 0)
        return [each[rows] for each in answers]

    def _of_rates(self, constraint: Any) -> tuple[Any, ...]:
        model, classes = self.model, self.model.classes_.tolist()
        # A wrapped classifier's threshold comes with a favourable class of its own.
        pos_label = classes[model._favourable] if hasattr(model, "threshold_") else model.pos_label
        criteria = class_criteria(constraint, classes, pos_label, model.max_gap, model.agg)
        sides = [(each, *self._judge(each)) for each in criteria]
        criterion, estimate, verdict = min(
            sides, key=lambda side: (_VERDICTS.index(side[2]), -side[0].excess(side[1].value))
        )
        return criterion.name, criterion.bound, *estimate, verdict

    def _judge(self, criterion: Criterion) -> tuple[Estimate, str]:
        classes, y = self.model.classes_, self.sample.y
        if criterion.needs_labels and y is None:
            return _UNKNOWN, UNLABELLED
        labels = class_codes(y, classes) if criterion.needs_labels else None
        cells, names = self._cells(criterion.by, criterion.within, criterion.hits.shape[1:], labels)
        decisions = class_codes(self._answers[1], classes)
        estimate = rate_estimate(criterion.among_groups(names), cells, decisions)
        return estimate, _verdict(criterion.excess(np.array(estimate[1:])))

    def _of_distributions(self, name: str) -> tuple[Any, ...]:
        cells, bound, estimate = (
            self._cells(None, None, (1, 1), None)[0],
            self.model.max_gap,
            _UNKNOWN,
        )
        cells, scores = cells.take(known := cells.codes >= 0), self._answers[0][known]
        sizes = (cells.table(np.zeros(len(scores), int)) / cells.units).ravel()
        if np.count_nonzero(sizes) > 1:
            present, codes = np.unique(cells.codes, return_inverse=True)
            groups = Groups(codes, present.tolist())
            scores = scores[:, 1:] if scores.shape[1] == 2 else scores  # the other says the same
            distances = np.array([pairwise_distances(s, groups, cells.weights) for s in scores.T])
            estimate = distance_estimate(distances, sizes[present], self.model.agg)
        verdict = _verdict(np.array(estimate[1:]) - bound)
        return f"{name} with max_gap={bound}", bound, *estimate, verdict

    def _cells(
        self, by: Any, within: Any, shape: Any, labels: np.ndarray | None
    ) -> tuple[Cells, list[Any]]:
        """With the names of the groups."""
        sample, attribute = self.sample, self.sample.attribute
        if attribute is None and by != ():
            raise ValueError("check_batch needs sensitive_features, to compare the groups.")
        columns = Partition.columns(attribute, by, within)
        if attribute is None or by == ():
            partition = Partition.learn(attribute, *columns, sample.weights)
        else:  # which, unlike a fit's, may have only one group
            strata = [] if columns[1] else [None]
            empty = Partition(*columns, attribute.edges(sample.weights), [], strata)
            partition = empty.extended(attribute)
        if not 0 < len(partition.groups) <= _MOST_GROUPS or not partition.strata:
            raise ValueError(
                f"sensitive_features has {len(partition.groups):,} groups in "
                f"{len(partition.strata):,} strata. The check takes 1 to {_MOST_GROUPS:,} groups."
            )
        persons = None if sample.persons is None else sample.persons.codes
        codes, shape = partition.codes(attribute, len(sample)), (*partition.shape, *shape)
        return Cells(codes, shape, labels, sample.weights, persons), partition.groups


def _verdict(excesses: np.ndarray) -> str:
    """From how far beyond the bound each end of an interval lies."""
    if (excesses > ROUNDING).all():
        return BROKEN
    return HOLDS if (excesses <= ROUNDING).all() else UNCLEAR


def _drift(model: Any, reference: Any, X: Any) -> pd.DataFrame:
    if model._on_images or model._on_documents:
        raise ValueError("Images and documents have no columns to drift. Leave reference out.")
    tables: list[Table] = [model._inputs(each) for each in (reference, X)]
    schema = getattr(getattr(model, "encoder_", None), "schema_", None)
    return drift_table(schema or Schema.for_other_model(tables[0]), *tables)
