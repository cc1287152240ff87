"""Harder requests"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
import worlds
from common import Data, fit_quietly
from simulated import World

from races import Lanes, Race
from skfairdc import DistanceCovarianceClassifier, DistanceCovarianceRegressor
from skfairdc.constraints import Parity

RATIOS = [Parity("selection_rate", by=column, min_ratio=0.8) for column in ("race", "sex")]
REQUESTS: dict[str, dict[str, Any]] = {
    "A budget and two ratios": {"constraints": RATIOS, "selection_rate": 0.2},
    "Equalized odds": {"constraints": "equalized_odds"},
    "`confidence=0.9`": {"confidence": 0.9},
    "`correction=False`": {"correction": False},
    '`correction="known"`': {"correction": "known"},
    '`"score_parity"`': {"constraints": "score_parity"},
}


def fit(data: Data, kind: type = DistanceCovarianceClassifier, **parameters: Any) -> Any:
    return partial(fit_quietly, kind(random_state=0, **parameters), data)


def request(parameters: dict[str, Any]) -> Lanes:
    """On 50,000 rows of ACS. The default fit is for sex, and so are those that name no column."""
    X, y, z = worlds.WORLDS["races by sex"].draw(0).train
    people = pd.DataFrame({"race": z // 2, "sex": z % 2})
    by_sex = Data(X, y, people["sex"])
    asked = Data(X, y, people) if "selection_rate" in parameters else by_sex
    return Lanes(fit(asked, **parameters), fit(by_sex))


def groups(classes: int) -> Lanes:
    kind = DistanceCovarianceClassifier if classes else DistanceCovarianceRegressor
    tables = (World(classes=classes, groups=count).draw(20_000) for count in (50, 2))
    return Lanes(*(fit(each, kind, sensitive_type="categorical") for each in tables))


def races() -> Iterator[Race]:
    for work, parameters in REQUESTS.items():
        yield Race(work, "our default fit", partial(request, parameters))
    for name, classes in {"2 classes": 2, "10 classes": 10, "Regression": 0}.items():
        yield Race(f"{name}, 50 groups", "our fit for 2 groups", partial(groups, classes))
