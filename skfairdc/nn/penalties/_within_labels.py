"""Equalized odds and equal opportunity, from any penalty for parity."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn

from skfairdc.nn.penalties._batch import Batch
from skfairdc.nn.penalties._penalty import Penalty, Task, as_penalty


class WithinLabels(Penalty):
    """The mean of a penalty over the rows of each label. A label with no rows counts as 0.

    Parameters
    ----------
    penalty : Penalty
        Each label gets a copy of it.
    labels : sequence of int
        Class codes: all of them for equalized odds, the favourable one for equal opportunity.
    """

    def __init__(self, penalty: Callable[[Batch], Tensor], labels: Sequence[int]) -> None:
        super().__init__()
        self.labels = list(labels)
        copies = [as_penalty(penalty) for _ in self.labels]
        self.penalties = nn.ModuleList(copies)
        self.needs_features, self.needs_inputs = copies[0].needs_features, copies[0].needs_inputs
        self.gentle_weight = copies[0].gentle_weight

    def prepare(self, task: Task) -> None:
        for penalty in self.penalties:
            assert isinstance(penalty, Penalty)
            penalty.prepare(task)

    def forward(self, batch: Batch) -> Tensor:
        if batch.labels is None:
            raise ValueError("WithinLabels needs a Batch that has labels.")
        strata = [batch.where(batch.labels == label) for label in self.labels]
        values = [
            penalty(stratum)
            for penalty, stratum in zip(self.penalties, strata, strict=True)
            if len(stratum.logits)
        ]
        if not values:
            return batch.logits[:0].sum()
        return sum(values[1:], values[0]) / len(self.labels)
