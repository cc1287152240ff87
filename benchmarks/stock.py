"""The usual way with torch: skorch as it comes, the n×n penalty, and edge-popup."""

import math
from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import LRScheduler
from skorch.dataset import get_len
from torch import Tensor, nn
from torch.optim.lr_scheduler import OneCycleLR


def by_matrices(a: Tensor, b: Tensor) -> Tensor:
    """The definition: two n×n matrices, double-centred."""

    def centred(points: Tensor) -> Tensor:
        distances = torch.cdist(points, points)
        return distances - distances.mean(0) - distances.mean(1, keepdim=True) + distances.mean()

    return (centred(a) * centred(b)).mean()


class SortedLinear(nn.Linear):
    """Edge-popup as it is usually run, keeping a tenth: all the scores are sorted at each step."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__(n_inputs, n_outputs, bias=False)
        self.scores = nn.Parameter(self.weight.detach().clone())
        self.weight.requires_grad_(False).bernoulli_().sub_(0.5).mul_(2 * (20 / n_inputs) ** 0.5)

    def forward(self, inputs: Tensor) -> Tensor:
        sizes = self.scores.abs()
        order = sizes.detach().flatten().argsort()
        mask = torch.zeros(len(order)).index_fill_(0, order[-round(len(order) / 10) :], 1)
        return inputs @ (self.weight * (mask.view_as(sizes) + sizes - sizes.detach())).T


def network(sizes: list[int], layer: type = nn.Linear) -> nn.Module:
    layers = [(layer(*pair), nn.ReLU()) for pair in pairwise(sizes)]
    return nn.Sequential(*list(chain(*layers))[:-1])


def as_points(z: np.ndarray) -> np.ndarray:
    """Groups one-hot, or a quantity standardised."""
    points = np.eye(z.max() + 1)[z] if z.dtype.kind == "i" else ((z - z.mean()) / z.std())[:, None]
    return points.astype(np.float32)


class PenalisedLoss(nn.Module):
    def __init__(self, penalty: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.penalty = penalty

    def forward(self, outputs: Tensor, y: dict[str, Tensor]) -> Tensor:
        if outputs.shape[1] == 1:
            loss = nn.functional.mse_loss(outputs[:, 0], y["target"].float())
        else:
            loss = nn.functional.cross_entropy(outputs, y["target"])
        return loss + self.penalty(outputs, y["attribute"])


def fit(
    module: nn.Module,
    criterion: nn.Module,
    X: Any,
    y: Any,
    *,
    max_epochs: int,
    batch_size: int,
    learning_rate: float,
    num_workers: int = 0,
) -> NeuralNet:
    """AdamW under a one-cycle schedule, as the estimators train."""
    steps = max_epochs * math.ceil(get_len(X) / batch_size)
    cycle = LRScheduler(OneCycleLR, step_every="batch", max_lr=learning_rate, total_steps=steps)
    return NeuralNet(
        module,
        criterion,
        optimizer=torch.optim.AdamW,
        optimizer__fused=True,
        max_epochs=max_epochs,
        batch_size=batch_size,
        iterator_train__shuffle=True,
        iterator_train__num_workers=num_workers,
        iterator_train__persistent_workers=num_workers > 0,
        callbacks=[cycle],
        train_split=None,
        predict_nonlinearity=None,
        verbose=0,
    ).fit(X, y)
