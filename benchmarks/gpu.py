"""Steps on a GPU beside a plain eager loop, and a path of 32 weights beside a path of one.

With no GPU it runs small, on the CPU, which shows only that the script works.
"""

import time
from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch
from common import adult, seconds, show, split
from stock import by_matrices
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from skfairdc import DistanceCovarianceClassifier
from skfairdc.model_selection import fairness_path
from skfairdc.nn import ResNet18

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
BATCH, EPOCHS = 256, 4


def eager(module: nn.Module, X: np.ndarray, y: np.ndarray, z: np.ndarray) -> float:
    """Seconds for the last epoch, with a DataLoader, float32 and the n×n penalty."""
    optimizer = torch.optim.SGD(module.to(DEVICE).parameters(), 0.01, momentum=0.9)
    rows = TensorDataset(torch.tensor(X), torch.tensor(y), torch.eye(2)[z])
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for batch in DataLoader(rows, BATCH, shuffle=True):
            inputs, labels, groups = (part.to(DEVICE) for part in batch)
            logits = module(inputs.float())
            loss = nn.functional.cross_entropy(logits, labels) + by_matrices(
                logits.softmax(1), groups
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss.item()
    return time.perf_counter() - start


def ours(X: np.ndarray, y: np.ndarray, z: np.ndarray, **network: Any) -> float:
    model = DistanceCovarianceClassifier(
        fairness_weight=1,
        encoding=None,
        optimizer="sgd",
        learning_rate=0.01,
        batch_size=BATCH,
        max_epochs=EPOCHS,
        device=DEVICE,
        **network,
    )
    return model.fit(X, y, sensitive_features=z).history_[-1, "dur"]


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    layers = [(nn.Linear(*pair), nn.ReLU()) for pair in pairwise([100, 200, 200, 20, 2])]
    table = rng.random((160 * BATCH, 100), dtype=np.float32)
    images = rng.integers(256, size=(40 * BATCH if GPU else 32, 3, 64, 64), dtype=np.uint8)
    for name, X, module, network in [
        (
            "MLP",
            table,
            nn.Sequential(*list(chain(*layers))[:-1]),
            {"hidden_layer_sizes": (200, 200, 20)},
        ),
        ("ResNet-18", images, ResNet18(2, [100]), {"module": "resnet18"}),
    ]:
        y, z = rng.integers(2, size=(2, len(X)))
        mine, plain = ours(X, y, z, **network), eager(module, X, y, z)
        step = 1e3 * mine / np.ceil(len(X) / BATCH)
        rows.append(
            {"Work": f"{name} step, against an eager loop", "Ours, ms": step, "Ratio": plain / mine}
        )

    train, _ = split(adult(), 0)
    model = DistanceCovarianceClassifier(device=DEVICE, random_state=0)

    def path(count: int) -> Callable[[], Any]:
        weights = np.linspace(1, 30, count).tolist()
        return partial(
            fairness_path,
            model,
            train.X,
            train.y,
            sensitive_features=train.z,
            fairness_weights=weights,
        )

    many, one = seconds(path(32 if GPU else 2), path(1), rounds=3)
    rows.append(
        {"Work": "Many weights on Adult, over one", "Ours, ms": 1e3 * many, "Ratio": many / one}
    )
    print(torch.cuda.get_device_name() if GPU else "No GPU")
    show(rows)


if __name__ == "__main__":
    main()
