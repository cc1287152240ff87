"""The attribute as inputs of the graph, for a correction that reads it."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.constraints._cells import Partition
from skfairdc.export._layers import Span, Within
from skfairdc.inputs import Attribute
from skfairdc.inputs._categories import Categories


class Memberships(nn.Module):
    """The one-hot cells (1, 1, cells, n) that ``known_memberships`` gives for a partition.

    ``places`` says where the table has each column of the attribute, and ``levels`` by which
    categories it is coded there. A continuous column has none.
    """

    def __init__(
        self, partition: Partition, places: dict[int, int], levels: dict[int, Categories | None]
    ) -> None:
        super().__init__()
        self.conditions = nn.ModuleList()
        for column, names in _names_by_column(partition).items():
            categories, edges = levels[column], partition.edges[column]
            if categories is None:
                assert edges is not None
                bins = Attribute("", [edges], [None]).intersections([edges]).names
                spans = dict(zip(bins, Span.bins(places[column], edges), strict=True))
            else:
                spans = {
                    name: Span.of_code(places[column], code)
                    for code, name in enumerate(categories.names)
                }
            self.conditions.append(Within([spans[name] for name in names]))

    def forward(self, table: Tensor, dtype: torch.dtype) -> Tensor:
        inside, *others = (condition(table) for condition in self.conditions)
        for each in others:
            inside = inside & each
        return inside.to(dtype)[None, None]


def attribute_levels(partitions: Sequence[Partition]) -> dict[int, Categories | None]:
    """The categories of each column that the partitions read; None if it is continuous."""
    found: dict[int, list[Any]] = {}
    for partition in partitions:
        for column, names in _names_by_column(partition).items():
            found.setdefault(column, []).extend(names if partition.edges[column] is None else [])
    return {
        column: Categories([*dict.fromkeys(names)], np.empty(0), 0, False) if names else None
        for column, names in sorted(found.items())
    }


def _names_by_column(partition: Partition) -> dict[int, list[Any]]:
    """For each of its columns, the value that each cell has there."""

    def parts(name: Any, columns: list[int]) -> tuple[Any, ...]:
        return tuple(name) if len(columns) > 1 else (name,) * len(columns)

    cells = [
        parts(stratum, partition.within) + parts(group, partition.by)
        for stratum, group in product(partition.strata, partition.groups)
    ]
    columns = [*partition.within, *partition.by]
    return {column: [cell[place] for cell in cells] for place, column in enumerate(columns)}
