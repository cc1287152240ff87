"""How a fit scales with its rows, a search with its workers, and a fit beside a busy process.

Threads are left as a user finds them.
"""

import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from timeit import timeit
from typing import Any

import numpy as np
from common import Data, fit_quietly, seconds, show, states
from races.workflows import grid_search
from simulated import World

from skfairdc import DistanceCovarianceClassifier

BUSY = {
    "a Python loop": "while True: pass",
    "matrix products on every core": "import numpy; a = numpy.ones((999, 999))\nwhile True: a @ a",
}


def fit(data: Data) -> Callable[[], Any]:
    return partial(fit_quietly, DistanceCovarianceClassifier(random_state=0), data)


def row(work: str, against: str, taken: float, reference: float) -> dict[str, Any]:
    times = {"Seconds": taken, "Against": against, "Its seconds": reference}
    return {"Work": work, **times, "Ratio": taken / reference}


def main() -> None:
    everyone = states()
    picked = np.random.default_rng(0).permutation(len(everyone.y))[: len(everyone.y) // 10]
    tenth = Data(*(part.take(picked, axis=0) for part in everyone))
    times = seconds(fit(everyone), fit(tenth), rounds=3)
    rows = [row(f"Fit on {len(everyone.y):,} rows of ACS", "A tenth of them", *times)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"The process's peak memory, with the table and every import: {peak:.2f} GB\n")

    for name, code in BUSY.items():
        alone = seconds(fit(tenth), rounds=3)
        with subprocess.Popen([sys.executable, "-c", code]) as busy:
            try:
                beside = seconds(fit(tenth), rounds=3)
            finally:
                busy.kill()
        rows.append(row(f"Fit on that tenth, beside {name}", "Alone", *beside, *alone))

    # Timed once each, so that starting the workers counts.
    search = partial(grid_search, World("frame").draw(150_000), np.linspace(0.01, 0.16, 16))
    times = [timeit(partial(search, n_jobs), number=1) for n_jobs in (1, 2)]
    show([*rows, row("GridSearchCV, 49 fits, `n_jobs=1`", "`n_jobs=2`", *times)])


if __name__ == "__main__":
    main()
