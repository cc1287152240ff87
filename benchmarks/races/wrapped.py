"""Keep your own model"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import peers
from common import Data, acs, adult, boosting, split
from sklearn.frozen import FrozenEstimator

from races import Lanes, Race
from races.steered import MAX_GAP, PARITY, fitted, quality, simulated
from skfairdc import FairProjectionClassifier
from skfairdc.inputs import take_rows

TABLES = {
    "Adult": lambda: split(adult(), 0),
    "ACS": lambda: split(acs(), 0),
    "Array, 10⁴ × 10": simulated(10**4),
    "Text frame, 10⁵ × 10": simulated(10**5, container="frame"),
}


@cache
def fitting(name: str) -> tuple[Lanes, Data]:
    """Both sides are given boosting that is already fitted, and steer on the same other rows."""
    train, test = TABLES[name]()
    seen, held_out = peers.quartered(train, 0)
    model = boosting(train.X, 0).fit(seen.X, seen.y)

    def theirs() -> peers.Predict:
        predictor = peers.around(model, seen, held_out, PARITY, 0, MAX_GAP)
        return lambda test: np.asarray(predictor.predict({"data": test.X}))

    ours = FairProjectionClassifier(FrozenEstimator(model), max_gap=MAX_GAP, random_state=0)
    return Lanes(partial(fitted, ours, held_out), theirs, partial(quality, test)), test


def predicting(name: str, n_rows: int) -> Lanes:
    lanes, test = fitting(name)
    rows = test._replace(X=take_rows(test.X, np.arange(n_rows) % len(test.y)))
    return Lanes(partial(lanes.ours(), rows), partial(lanes.peer(), rows))


def races() -> Iterator[Race]:
    def fit(name: str) -> Any:
        return fitting(name)[0]

    for name in TABLES:
        yield Race(f"Fit: {name}", "OxonFair", partial(fit, name))
        for rows, n_rows in (("1 row", 1), ("10⁵ rows", 10**5)):
            yield Race(f"Predict {rows}", "OxonFair", partial(predicting, name, n_rows))
