"""Equalized odds and equal opportunity, from any penalty for parity."""

from collections.abc import Sequence

from torch import Tensor, nn

from skfairdc.nn.penalties._batch import Batch


class WithinLabels(nn.Module):
    """The mean of a penalty over the rows of each label. A label with no rows counts as 0.

    Parameters
    ----------
    penalty : Module
    labels : sequence of int
        Class codes: all of them for equalized odds, the favourable one for equal opportunity.
    """

    def __init__(self, penalty: nn.Module, labels: Sequence[int]) -> None:
        super().__init__()
        self.penalty = penalty
        self.labels = list(labels)
        self.needs_features = getattr(penalty, "needs_features", False)

    def forward(self, batch: Batch) -> Tensor:
        if batch.labels is None:
            raise ValueError("WithinLabels needs a Batch that has labels.")
        strata = [(batch.labels == label).nonzero()[:, 0] for label in self.labels]
        values = [self.penalty(batch.take(rows)) for rows in strata if len(rows)]
        if not values:
            return batch.logits[:0].sum()
        return sum(values[1:], values[0]) / len(self.labels)
