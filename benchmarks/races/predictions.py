"""Predict"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import peers
import polars
from common import Data, boosting, fit_quietly, split, states
from simulated import World
from sklearn.ensemble import HistGradientBoostingRegressor
from skorch import NeuralNet
from torch import nn

from races import Lanes, Race
from races.steered import MAX_GAP, PARITY
from races.weighted import SIZE, Decoded, as_floats, convolutions, pictures, with_best_workers
from skfairdc import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
    FairProjectionClassifier,
    FairRepresentation,
    FairScratchTicketClassifier,
    ImageFiles,
)

ROWS = 50_000  # that the models are fitted on


def training_rows(world: World | None) -> Data:
    if world is None:
        return Data(*(part[:ROWS] for part in split(states(), 0)[0]))
    return world.draw(min(ROWS, 10**7 // world.columns if world.container == "array" else ROWS))


@cache
def ours(world: World | None, kind: type = DistanceCovarianceClassifier) -> Any:
    train = training_rows(world)
    model = kind(boosting(train.X, 0)) if kind is FairProjectionClassifier else kind()
    fit_quietly(model.set_params(sensitive_type="categorical", random_state=0), train)
    return model


@cache
def oxonfair(world: World | None) -> Any:
    return peers.fair_predictor(training_rows(world), PARITY, 0, MAX_GAP)


def new_rows(world: World | None, n_rows: int) -> Any:
    return states().X[-n_rows:] if world is None else world.draw(n_rows, 1).X


def fair(world: World | None, n_rows: int, convert: Any = None, **kind: type) -> Lanes:
    X = new_rows(world, n_rows)
    X = X if convert is None else convert(X)
    return Lanes(
        partial(ours(world, **kind).predict, X), partial(oxonfair(world).predict, {"data": X})
    )


def unconstrained(world: World) -> Lanes:
    kind = DistanceCovarianceClassifier if world.classes else DistanceCovarianceRegressor
    baseline = boosting(None, 0) if world.classes else HistGradientBoostingRegressor(random_state=0)
    models = ours(world, kind), baseline.fit(*training_rows(world)[:2])
    return Lanes(*(partial(model.predict, new_rows(world, 10**5)) for model in models))


def representation() -> Lanes:
    model = FairRepresentation(max_epochs=1, random_state=0)
    fit_quietly(model, World().draw(5000))
    X, net = new_rows(World(), 10**5), as_net(model.module_)
    return Lanes(partial(model.transform, X), lambda: net.predict(model.encoder_.transform(X)))


def as_net(module: nn.Module, **options: int) -> NeuralNet:
    return NeuralNet(module, nn.Identity, batch_size=256, **options).initialize()


def images(files: bool, side: int = SIZE[0]) -> Lanes:
    X, y, z = pictures(5000, 0, files, side)
    model = DistanceCovarianceClassifier(module=convolutions, fairness_weight=1, max_epochs=1)
    model.fit(ImageFiles(X, SIZE) if files else X, y, sensitive_features=z)
    module = convolutions()

    def peer(num_workers: int = 0) -> Any:
        net = as_net(module, iterator_valid__num_workers=num_workers)
        return net.predict((Decoded if files else as_floats)(X))

    return Lanes(partial(model.predict, X), with_best_workers(peer) if files else peer)


def races() -> Iterator[Race]:
    frame, words = World("frame"), World("sparse", 10**4)
    for name, world, given in [
        ("Array", World(), {}),
        ("Text frame", frame, {}),
        ("polars frame", frame, {"convert": polars.from_pandas}),
        ("ACS, 46 states", None, {}),
    ]:
        yield Race(f"{name}, 1 row", "OxonFair", partial(fair, world, 1, **given))
        yield Race(f"{name}, 10⁶ rows", "OxonFair", partial(fair, world, 10**6, **given))
    yield Race("Array, 10⁴ × 10³", "OxonFair", partial(fair, World(columns=10**3), 10**4))
    yield Race("Sparse, 10⁵ × 10⁴", "OxonFair", partial(fair, words, 10**5))
    kinds = {"ticket": FairScratchTicketClassifier, "projection": FairProjectionClassifier}
    for name, kind in kinds.items():
        lanes = partial(fair, frame, 10**5, kind=kind)
        yield Race(f"Text frame, 10⁵ rows, {name}", "OxonFair", lanes)
    worlds = {"50 groups": World(groups=50), "7 classes": World(classes=7)}
    for name, world in (worlds | {"Regression": World(classes=0)}).items():
        yield Race(f"{name}, 10⁵ rows", "unconstrained boosting", partial(unconstrained, world))
    yield Race("`FairRepresentation`, 10⁵ rows", "skorch", representation)
    yield Race("5,000 images", "skorch", partial(images, files=False))
    yield Race("5,000 JPEG files", "skorch", partial(images, files=True))
