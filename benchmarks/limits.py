"""Time and peak memory of a fit on 20,000 rows at the limits of steering, each in a new process."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from common import fit_quietly, one_thread, show
from simulated import World

from skfairdc import DistanceCovarianceClassifier, DistanceCovarianceRegressor

ODDS, KNOWN = {"constraints": "equalized_odds"}, {"correction": "known"}
# Classes, of which 0 is a quantity; groups; and parameters.
CASES = [
    *((classes, groups, {}) for classes in (0, 10) for groups in (2, 50, 500)),
    (2, 500, {}),
    (100, 50, {}),
    (2, 500, ODDS),
    (10, 100, ODDS),
    (100, 10, ODDS),
    (0, 500, KNOWN),
    (10, 500, KNOWN),
]


def measure(classes: int, groups: int, parameters: dict[str, Any]) -> dict[str, Any]:
    one_thread()
    kind = DistanceCovarianceClassifier if classes else DistanceCovarianceRegressor
    model = kind(sensitive_type="categorical", random_state=0, **parameters)
    rows = World(classes=classes, groups=groups).draw(20_000)
    start = time.perf_counter()
    fit_quietly(model, rows)
    return {
        "Target": f"{classes} classes" if classes else "A quantity",
        "Groups": groups,
        "Parameters": ", ".join(f'`{name}="{value}"`' for name, value in parameters.items()),
        "Seconds": time.perf_counter() - start,
        "Peak, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        show([pool.submit(measure, *case).result() for case in CASES], ".1f")
