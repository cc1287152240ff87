"""The penalty that suits a plan's constraints, and the attribute as that penalty sees it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from skfairdc.inputs import Groups, Sample
from skfairdc.nn import Penalty, WithinLabels
from skfairdc.nn.penalties import Term, Terms
from skfairdc.steering import Plan

# Of the way to the bounds. On Adult, ACS and mortgages, a penalty that went further cost accuracy
# or AUC that the correction could not win back.
_PENALTYS_SHARE = 0.75
_EVEN_WEIGHT = 10  # in gentle weights, which closes about half of a gap


class Penalising:
    """Each parity constraint asks for independence from its groups, perhaps within some labels.

    A floor, or a rate such as precision, asks for none, and is left to the correction.
    """

    def __init__(self, plan: Plan, new_penalty: Callable[[], Penalty]) -> None:
        self.plan, self.new_penalty, self.independences = plan, new_penalty, plan.independence()
        self.partitions = [plan.partitions[place] for place, _ in self.independences]
        sample = plan.training.sample
        self.names = [self._groups(sample, each.by).names for each in self.partitions]
        self.is_single = len(self.independences) == 1 and not self.partitions[0].within

    def penalty(self) -> Penalty | None:
        terms = [
            Term(column, stratum, self.names[column])
            for column, partition in enumerate(self.partitions)
            for stratum in range(len(partition.strata))
        ]
        penalties = [self._within(self.independences[term.column][1]) for term in terms]
        return None if not terms else penalties[0] if self.is_single else Terms(penalties, terms)

    def weight_for(self, needed: float) -> float:
        """λ, for gaps of which the share ``needed`` must be closed.

        The penalty is about the square of a gap, so the odds of the share that it closes grow as
        λ does. They are rounded to a power of two, so that a path's bounds share three trainings.
        """
        share = _PENALTYS_SHARE * needed
        power = round(math.log2(max(share / (1 - share), 1e-9)))
        odds = 0.0 if power < -1 else 2.0 ** min(power, 1)
        return odds * _EVEN_WEIGHT * self.new_penalty().gentle_weight

    def attribute(self, sample: Sample) -> tuple[np.ndarray | None, np.ndarray | None]:
        """With the frequencies of the rows, which are 0 where a single penalty knows no group."""
        if not self.independences or sample.attribute is None:
            return None, sample.weights
        if (
            self.is_single
            and "continuous" in (own := sample.attribute.select(self.partitions[0].by)).types
        ):
            weights = sample.weights_where(self._groups(sample, self.partitions[0].by).codes >= 0)
            return own.coordinates(weights, standardise=True).astype(np.float32), weights
        columns = []
        for partition, names in zip(self.partitions, self.names, strict=True):
            codes = self._groups(sample, partition.by).like(names).codes
            columns.append(np.where(codes < len(names), codes, -1))
            if not self.is_single:
                columns.append(
                    partition.codes(sample.attribute, len(sample)) // len(partition.groups)
                )
        if self.is_single:
            return columns[0].clip(0), sample.weights_where(columns[0] >= 0)
        return np.column_stack(columns), sample.weights

    def _groups(self, sample: Any, by: list[int]) -> Groups:
        """Coded in the order of their names, which is how a user's penalty knows them."""
        edges = self.partitions[0].edges
        return sample.attribute.select(by).intersections([edges[place] for place in by])

    def _within(self, labels: list[int] | None) -> Penalty:
        penalty = self.new_penalty()
        return (
            penalty if labels is None or penalty.splits_by_label else WithinLabels(penalty, labels)
        )
