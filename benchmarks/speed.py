"""Every public feature, timed beside the fastest peer that does the same.

Give a regular expression to run only the rows, or the tables, that it matches.
"""

import re
import signal
import sys
import time
from typing import Any

from common import one_thread, seconds, show
from races import Call, Lanes, harder, measures, predictions, steered, weighted, workflows, wrapped

_PATIENCE = 60  # seconds, after which a peer is stopped
_LONG = 4  # seconds: a pair of calls that takes more is timed once
_LAP = 0.05  # seconds: shorter calls are repeated for this long


def first_run(call: Call, patience: int = 0) -> tuple[float, Any]:
    """Its time and its result, or the error that it was stopped with."""

    def stop(*_: Any) -> None:
        raise KeyboardInterrupt  # which no library mistakes for a failure of its own

    signal.signal(signal.SIGALRM, stop)
    start = time.perf_counter()
    signal.alarm(patience)
    try:
        result = call()
    except KeyboardInterrupt as interrupt:
        if not 0 < patience <= time.perf_counter() - start:
            raise
        result = interrupt
    signal.alarm(0)
    return time.perf_counter() - start, result


def run(lanes: Lanes) -> dict[str, str]:
    times, results = zip(first_run(lanes.ours), first_run(lanes.peer, _PATIENCE), strict=True)
    if sum(times) < _LONG:
        repeats = max(1, round(_LAP / sum(seconds(*lanes[:2], rounds=1))))
        times = seconds(*lanes[:2], rounds=3 if sum(times) > 1 else 7, repeats=repeats)
    stopped = isinstance(results[1], KeyboardInterrupt)
    more = "> " * stopped
    times = times[0], _PATIENCE if stopped else times[1]
    row = {"Ours, ms": figure(1e3 * times[0]), "Peer, ms": more + figure(1e3 * times[1])}
    row["Ratio"] = more + figure(times[1] / times[0])
    if lanes.quality:
        row["Our result"] = lanes.quality(results[0])
        row["Peer's result"] = "" if stopped else lanes.quality(results[1])
    return row


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:#.2g}"


def main(pattern: str = "") -> None:
    one_thread()
    next(steered.races()).prepare().ours()  # torch imports its compiler in the first fit
    for table in (steered, harder, wrapped, weighted, predictions, measures, workflows):
        title = table.__doc__.splitlines()[0]
        races = [race for race in table.races() if re.search(pattern, f"{title}: {race.work}")]
        rows = [{"Work": race.work, "Peer": race.peer} | run(race.prepare()) for race in races]
        if rows:
            print(f"### {title}\n")
            show(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
