"""A ticket's search, size and prediction, beside edge-popup and the dense network."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import torch
from common import adult, fit_quietly, one_thread, seconds, show, split
from stock import SortedLinear, network
from torch import Tensor, nn

from skfairdc import FairNetClassifier, FairScratchTicketClassifier
from skfairdc.nn import add_masks, remove_masks, shrink

RATIO = 0.1


def stepper(module: nn.Module, inputs: Tensor) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(module.parameters(), 0.003, fused=True)
    labels = torch.randint(2, (len(inputs),))

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(inputs), labels).backward()
        optimizer.step()

    return step


def steps() -> list[dict[str, Any]]:
    rows = []
    for sizes, batch in [
        ([200, 128, 128, 2], 512),
        ([200, 256, 256, 2], 256),
        ([200, 1024, 1024, 2], 256),
    ]:
        inputs, ticket = torch.randn(batch, sizes[0]), network(sizes)
        add_masks(ticket, inputs, RATIO)
        modules = ticket, network(sizes, SortedLinear), network(sizes)
        ours, sort, dense = seconds(*(stepper(each, inputs) for each in modules), repeats=20)
        rows.append(
            {
                "Step": f"{'-'.join(map(str, sizes))}, batch {batch}",
                "Ours, ms": 1e3 * ours,
                "Edge-popup / ours": sort / ours,
                "Ours / dense": ours / dense,
            }
        )
    return rows


def estimators() -> list[dict[str, Any]]:
    train, test = split(adult(), 0)
    many = pd.concat([test.X] * 10)
    rows = []
    for weight, width in [("auto", 128), (10, 128), (10, 512)]:
        options = {
            "fairness_weight": weight,
            "hidden_layer_sizes": (width, width),
            "random_state": 0,
        }
        models = ticket, _ = (
            FairScratchTicketClassifier(**options),
            FairNetClassifier(**options),
        )
        fits = seconds(*(partial(fit_quietly, model, train) for model in models), rounds=3)
        row = {"Adult": f"`fairness_weight={weight!r}`, {width}-{width}", "Fit, s": fits[0]}
        row["Fit / dense"] = fits[0] / fits[1]
        for name, X, repeats in [("10⁵ rows", many, 1), ("1 row", many[:1], 30)]:
            times = seconds(*(partial(model.predict, X) for model in models), repeats=repeats)
            row[f"Predict {name}: dense / ticket"] = times[1] / times[0]
        state = ticket.__getstate__()
        weights = 4 * sum(mask.size for mask in ticket.masks_.values())
        row["float32 / stored network"] = weights / len(pickle.dumps(state["module_"]))
        row["float32 / whole pickle"] = weights / len(pickle.dumps(ticket))
        rows.append(row)
    return rows


@torch.no_grad()
def kernels() -> list[dict[str, Any]]:
    rows = []
    cases = [
        ("Linear 512×512", partial(nn.Linear, 512, 512), (1024, 512), "element", (0.01, 0.1)),
        (
            "Convolution 64×64×3×3",
            partial(nn.Conv2d, 64, 64, 3),
            (32, 64, 16, 16),
            "filter",
            (0.1, 0.5),
        ),
    ]
    for name, layer, shape, pattern, ratios in cases:
        for ratio in ratios:
            module, inputs = (
                nn.Sequential(layer(), nn.Flatten(), nn.LazyLinear(2)),
                torch.randn(shape),
            )
            module(inputs)
            add_masks(module, inputs, ratio, pattern)
            remove_masks(module)
            layers = shrink(module)[0], module[0]
            ours, dense = seconds(*(partial(each, inputs) for each in layers), repeats=10)
            rows.append(
                {"Layer": f"{name}, {ratio:.0%} by {pattern}", "Dense / ours": dense / ours}
            )
    return rows


if __name__ == "__main__":
    one_thread()
    for table in (steps, estimators, kernels):
        show(table())
