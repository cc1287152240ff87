"""Fitting and predicting from 5,000 JPEG files on two cores, beside stock skorch.

Each side gets its faster number of torch threads, and skorch its fastest ``num_workers``.
"""

import os
from itertools import product

import torch
from common import seconds, show
from races import predictions, weighted


def measure(table: object, side: int) -> dict[str, object]:
    ours, theirs = [], []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        lanes = table.images(files=True, side=side)
        mine, peer = seconds(lanes.ours, lanes.peer, rounds=3)
        ours.append(mine)
        theirs.append((peer, threads, lanes.peer.keywords["num_workers"]))
    peer, threads, workers = min(theirs)
    return {
        "Work": "Fit, 3 epochs" if table is weighted else "Predict",
        "Files": f"{side} × {side}",
        "Ours, s": min(ours),
        "skorch, s": peer,
        "Its threads, workers": f"{threads}, {workers}",
        "Ratio": peer / min(ours),
    }


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    show([measure(*case) for case in product([weighted, predictions], [32, 200])])
