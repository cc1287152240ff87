"""A default fit beside OxonFair on boosting, on real tables: time, accuracy and gap in one run."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import peers
import worlds
from common import Data, acs, adult, census, data_path, fit_quietly, one_thread, show, split
from network import small

from skfairdc import DistanceCovarianceClassifier
from skfairdc.metrics import delta_dp

_MOST_LEVELS = 255  # of a category that boosting takes


def state(name: str, attribute: str) -> Data:
    frame = pd.read_parquet(data_path("acs/acsincome_2018_46states.parquet"))
    X, y, white = census(frame[frame["STATE"] == name])
    if attribute == "race":
        return Data(X, y, white)
    return Data(X.drop(columns="SEX"), y, X["SEX"].to_numpy(int))


def two_groups(load: Callable[[], Data]) -> Data:
    """Text as categories, and the attribute as above its median or not its commonest value."""
    X, y, z = load()
    z = np.asarray(z)
    is_second = z > np.median(z) if z.dtype.kind == "f" else z != pd.Series(z).mode()[0]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return Data(X, np.asarray(y, int), is_second.astype(int))


# No default was chosen on the starred ones.
TABLES = {
    "German": partial(small, "German"),
    "Communities": partial(small, "Communities"),
    "ACS, Alabama": acs,
    "Bank": partial(small, "Bank"),
    "Adult": adult,
    "Mortgages": worlds.mortgages,
    "ACS, Vermont by sex *": partial(state, "VT", "sex"),
    "ACS, Illinois *": partial(state, "IL", "race"),
    "Student": partial(small, "Student"),
    "Drug": partial(small, "Drug"),
    "Diabetes *": worlds.readmissions,
}


def for_boosting(data: Data) -> Data:
    """The rarest of too many categories are merged. The peer is not timed for this."""
    X = data.X.copy()
    for name in X.select_dtypes(exclude="number"):
        common = X[name].value_counts().index[: _MOST_LEVELS - 1]
        X[name] = pd.Categorical(X[name].astype(object).where(X[name].isin(common)))
    return data._replace(X=X)


def ours(train: Data, constraints: str, seed: int, max_gap: float) -> peers.Predict:
    model = DistanceCovarianceClassifier(random_state=seed)
    fit_quietly(model, train)
    return lambda test: model.predict(test.X)


def figures(fit: Any, data: Data, seed: int) -> tuple[float, float, float]:
    train, test = split(data, seed)
    start = time.perf_counter()
    predict = fit(train, "demographic_parity", seed, DistanceCovarianceClassifier().max_gap)
    taken, decisions = time.perf_counter() - start, predict(test)
    gap = delta_dp(test.y, decisions, sensitive_features=test.z)
    return 1e3 * taken, 100 * np.mean(decisions == test.y), 100 * gap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds, rows, ratios, leads = parser.parse_args().seeds, [], [], []
    one_thread()
    for name, load in TABLES.items():
        data = two_groups(load)
        sides = (ours, data), (peers.oxonfair, for_boosting(data))
        # Small tables are split more often, since their test sets are noisy.
        splits = range(seeds * (4 if len(data.y) < 5000 else 1))
        found = np.array([[figures(*side, seed) for side in sides] for seed in splits])
        times, (_, accuracies, gaps) = np.median(found[..., 0], axis=0), found.mean(0).T
        ratios.append(times[1] / times[0])
        leads.append(accuracies[0] - accuracies[1])
        results = (f"{each:.1f} / {gap:.1f}" for each, gap in zip(accuracies, gaps, strict=True))
        cells = [name, f"{int(0.8 * len(data.y)):,}", *(f"{each:,.0f}" for each in times)]
        titles = "Table", "Rows", "Ours, ms", "OxonFair, ms", "Ratio", "Our result", "OxonFair's"
        rows.append(dict(zip(titles, [*cells, ratios[-1], *results], strict=True)))
    show(rows, ".1f")
    print(f"Geometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")
    print(f"Mean lead in accuracy: {np.mean(leads):+.2f}")


if __name__ == "__main__":
    main()
