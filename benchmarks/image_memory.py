"""Peak memory of a fit and a prediction on image files, as their number grows."""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from common import data_path, one_thread, show
from torch import nn

from skfairdc import DistanceCovarianceClassifier
from skfairdc.datasets import load_utkface


def measure(n_files: int, side: int) -> dict[str, float]:
    one_thread()
    with warnings.catch_warnings(action="ignore"):
        faces = load_utkface(data_path("utkface_64.zip"), size=side)
    rows = faces.frame.sample(n_files, random_state=0).index.to_numpy()
    patches = nn.Conv2d(3, 16, side // 16, side // 16)
    module = nn.Sequential(patches, nn.ReLU(), nn.Flatten(), nn.Linear(4096, 2))
    model = DistanceCovarianceClassifier(module=module, fairness_weight=1, max_epochs=1)
    start = time.perf_counter()
    model.fit(
        faces.data[rows], faces.target[rows], sensitive_features=faces.sensitive_features[rows]
    )
    model.predict(faces.data[rows])
    return {
        "Files": n_files,
        "Side": side,
        "Decoded, MB": n_files * 3 * side**2 / 1e6,
        "Peak, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        "Seconds": time.perf_counter() - start,
    }


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        show(list(fresh.map(measure, [2000, 20_000, 10_000, 20_000], [64, 64, 224, 224])), ".0f")
