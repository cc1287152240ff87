"""The tables, the protocol and the stopwatch that the benchmarks share.

Adult is bundled. The other tables are read from the folder that SKFAIRDC_DATA names; its layout
is in docs/benchmarks.md.
"""

import os
import statistics
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skfairdc import FairnessWarning
from skfairdc.datasets import load_adult
from skfairdc.metrics import delta_dp, delta_eo

# As the papers report them.
GAPS = {"demographic_parity": delta_dp, "equalized_odds": partial(delta_eo, agg="mean")}
ACS_CODES = dict.fromkeys(["COW", "MAR", "OCCP", "POBP", "RELP", "SEX"], "category")


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    z: Any


def one_thread() -> None:
    threadpool_limits(1)
    torch.set_num_threads(1)


def fit_quietly(model: Any, train: Data) -> list[str]:
    """Fit, and return the warnings about fairness in place of printing them."""
    with warnings.catch_warnings(record=True, action="always", category=FairnessWarning) as caught:
        model.fit(train.X, train.y, sensitive_features=train.z)
    return [str(each.message) for each in caught if each.category is FairnessWarning]


def data_path(name: str) -> Path:
    if "SKFAIRDC_DATA" not in os.environ:
        raise SystemExit(f"Set SKFAIRDC_DATA to the folder that holds {name}.")
    return Path(os.environ["SKFAIRDC_DATA"], name)


@cache
def adult() -> Data:
    table = load_adult()
    return Data(
        table.data, table.target.to_numpy(), (table.sensitive_features == "Male").to_numpy(int)
    )


@cache
def acs() -> Data:
    return census(pd.read_csv(data_path("acs/acsincome_2018_AL.csv")))


@cache
def states() -> Data:
    return census(pd.read_parquet(data_path("acs/acsincome_2018_46states.parquet")))


@cache
def posts() -> Data:
    """Texts, whether each is abusive, and whether it names a race."""
    frame = pd.read_csv(data_path("posts/posts.csv.xz"))
    return Data(frame["text"], frame["abusive"].to_numpy(), frame["names_a_race"].to_numpy())


def census(frame: pd.DataFrame) -> Data:
    X = frame.drop(columns=["PINCP", "RAC1P", "STATE"], errors="ignore").astype(ACS_CODES)
    return Data(X, frame["PINCP"].to_numpy(int), (frame["RAC1P"] == 1).to_numpy(int))


def split(data: Data, seed: int) -> tuple[Data, Data]:
    """80% to train on and 20% to test on, stratified by label and group."""
    parts = train_test_split(*data, test_size=0.2, random_state=seed, stratify=2 * data.y + data.z)
    return Data(*parts[::2]), Data(*parts[1::2])


def boosting(X: Any, seed: int) -> Any:
    """The unconstrained peer: native categories wherever it accepts their number.

    It takes no sparse matrix, and there logistic regression stands in.
    """
    if sparse.issparse(X):
        return LogisticRegression(max_iter=1000)
    categories = X.select_dtypes(exclude="number") if isinstance(X, pd.DataFrame) else []
    native = [name for name in categories if X[name].nunique() <= 255]
    return HistGradientBoostingClassifier(categorical_features=native or None, random_state=seed)


def seconds(*calls: Callable[[], Any], rounds: int = 5, repeats: int = 1) -> list[float]:
    """The median time of each call. They take turns, after a round that warms them up."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            taken.append((time.perf_counter() - start) / repeats)
    return [statistics.median(taken[1:]) for taken in times]


def show(rows: list[dict[str, Any]] | pd.DataFrame, digits: str = ".2f") -> None:
    cells = pd.DataFrame(rows).astype(object).fillna("")
    cells = cells.map(lambda cell: f"{cell:{digits}}" if isinstance(cell, float) else cell)
    table = cells.to_markdown(index=False, disable_numparse=True)
    print(table, end="\n\n", flush=True)
