"""A bound on the Hirschfeld-Gebelein-Rényi correlation (Mary, Calauzènes and El Karoui, 2019)."""

import torch
from torch import Tensor

from skfairdc.nn.penalties._batch import Batch
from skfairdc.nn.penalties._penalty import Penalty, Task


class HGR(Penalty):
    """A bound on the Hirschfeld-Gebelein-Rényi correlation of probability and attribute.

    It is ``Σ P_ij² / (P_i· P_·j) − 1``, for a kernel estimate P of their joint distribution.
    It needs two classes, and two groups or one continuous attribute.
    """

    gentle_weight = 0.3

    def prepare(self, task: Task) -> None:
        scalar = task.n_groups == 2 or task.n_coordinates == 1
        needs = "two classes, and two groups or one continuous attribute"
        task.require("hgr", needs, task.n_classes == 2 and scalar)

    def forward(self, batch: Batch) -> Tensor:
        shares, width = batch.shares(), len(batch.logits) ** (-1 / 6)
        grid = torch.linspace(-2.5, 2.5, int(min(50, 5 / width)), device=shares.device)

        def kernel(values: Tensor) -> Tensor:
            centred = values - shares @ values
            standard = centred * (shares @ centred.square() + 1e-12).rsqrt()
            return ((standard[:, None] - grid) / width).square().div(-2).exp()

        attribute = batch.attribute.to(shares.dtype).flatten()
        joint = (kernel(batch.logits.softmax(1)[:, 1]).T * shares) @ kernel(attribute)
        joint = joint / (joint.sum() + 1e-12)
        apart = joint.sum(1, keepdim=True) * joint.sum(0)
        return ((joint - apart).square() / (apart + 1e-12)).sum()
