"""Populations on which a promised gap is hard to keep, and training sets drawn from them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import simulated
from common import Data, adult, data_path
from embeddings import faces
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from skfairdc import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
    FairProjectionClassifier,
    FairScratchTicketClassifier,
)
from skfairdc.inputs import take_rows

_POPULATION_SEED = 10**6
_MOST_UNSEEN = 300_000


class Draw(NamedTuple):
    """Rows to train on, whose they are, and the rows that stand for the population."""

    train: Data
    unseen: Data
    persons: Any = None


class World(NamedTuple):
    draw: Callable[[int], Draw]
    max_gap: float = 0.05
    model: Callable[..., Any] = DistanceCovarianceClassifier


def _part(data: Data, rows: np.ndarray) -> Data:
    return Data(*(take_rows(part, np.flatnonzero(rows)) for part in data))


def _from_table(table: Callable[[], Data], n_rows: int, seed: int) -> Draw:
    data = table()
    order = np.random.default_rng(seed).permutation(len(data.y))
    is_unseen = (order >= n_rows) & (order < n_rows + _MOST_UNSEEN)
    return Draw(_part(data, order < n_rows), _part(data, is_unseen))


def _from_generator(make: Callable[..., Data], n_rows: int, n_unseen: int, seed: int) -> Draw:
    return Draw(make(n_rows, seed), _population(make, n_unseen))


@cache
def _population(make: Callable[..., Data], n_rows: int) -> Data:
    return make(n_rows, _POPULATION_SEED)


@cache
def _census() -> pd.DataFrame:
    frame = pd.read_parquet(data_path("acs/acsincome_2018_46states.parquet"))
    frame["race"] = frame["RAC1P"].map({1: 0, 2: 1, 6: 2}).fillna(3).astype(int)
    frame["FIELD"] = frame["OCCP"] // 100
    return frame.astype(dict.fromkeys(["COW", "MAR", "OCCP", "FIELD", "POBP", "RELP"], "category"))


def _income(attribute: str, details: tuple[str, ...] = ("FIELD",)) -> Data:
    """Without birthplace and the exact occupation among the ``details``, race is hard to infer."""
    frame = _census()
    X = frame[["AGEP", "COW", "SCHL", "MAR", "RELP", "WKHP", *details]]
    return Data(X, frame["PINCP"].to_numpy(int), frame.eval(attribute).to_numpy(int))


def _hours() -> Data:
    X, _, sex = _income("SEX", ("OCCP", "POBP"))
    return Data(X.drop(columns="WKHP"), X["WKHP"].to_numpy(float), sex)


def _two_categories() -> Data:
    X, y, sex = adult()
    return Data(X[["relationship", "workclass"]], y, sex)


def _three_answers() -> Data:
    X, y, is_white = _income("RAC1P == 1")
    answers = {"MAR": X["MAR"], "SCHL": X["SCHL"].clip(15, 22), "WKHP": X["WKHP"] >= 40}
    return Data(pd.DataFrame(answers).astype(float), y, is_white)


@cache
def mortgages() -> Data:
    frame = pd.read_parquet(data_path("hmda/hmda.parquet")).dropna(subset="white")
    X = frame.loc[:, "term_360":"debt_to_income_ratio_std"]
    race = frame["black"] + 2 * frame["asian"]
    return Data(X, 1 - frame["high_priced"].to_numpy(int), race.to_numpy(int))


@cache
def _stays() -> pd.DataFrame:
    path = data_path("diabetes/diabetic_data.csv.xz")
    frame = pd.read_csv(path, na_values="?", low_memory=False).dropna(subset="race")
    codes = [name for name in frame if name.endswith("_id") or name.startswith("diag_")]
    return frame.astype(dict.fromkeys(codes, "category"))


def readmissions() -> Data:
    frame = _stays()
    X = frame.drop(columns=["encounter_id", "patient_nbr", "race", "readmitted"])
    y, z = frame["readmitted"] != "NO", frame["race"] == "Caucasian"
    return Data(X, y.to_numpy(int), z.to_numpy(int))


def _patients(seed: int) -> Draw:
    """The stays of a fifth of the patients."""
    data, patients = readmissions(), pd.factorize(_stays()["patient_nbr"])[0]
    is_trained = (np.random.default_rng(seed).random(patients.max() + 1) < 0.2)[patients]
    return Draw(_part(data, is_trained), _part(data, ~is_trained), patients[is_trained])


def _three_classes(n_rows: int, seed: int) -> Data:
    world, rng = np.random.default_rng(9), np.random.default_rng(seed)
    centres, effects = world.normal(0, 0.4, (4, 20)), world.normal(0, 0.5, (20, 3))
    z = rng.integers(4, size=n_rows)
    X = rng.normal(centres[z])
    return Data(X, rng.gumbel(X @ effects).argmax(1), z)


def wide(n_rows: int, seed: int) -> Data:
    """Of 384 directions, one shows the group and one the merit."""
    rng, z = np.random.default_rng(seed), np.arange(n_rows) % 2
    latent = rng.standard_normal((n_rows, 384), np.float32)
    latent[:, 0] += 2 * z
    chances = expit(3 * latent[:, 1] + 1.5 * (latent[:, 0] - 1))
    rotation = np.linalg.qr(np.random.default_rng(99).standard_normal((384, 384), np.float32))[0]
    return Data(latent @ rotation, rng.binomial(1, chances), z)


def _documents(n_rows: int, seed: int) -> Data:
    """Counts of 34 words, of which six lean to the label and three to the group."""
    rng = np.random.default_rng(seed)
    z = rng.integers(2, size=n_rows)
    y = rng.binomial(1, 0.3 + 0.3 * z)
    firsts = np.repeat([0 * y, 2000 + 12 * y, 2100 + 8 * z], [25, 6, 3], axis=0).T
    words = firsts + rng.integers(np.repeat([2000, 40, 12], [25, 6, 3]), size=firsts.shape)
    places = np.arange(n_rows).repeat(34), words.ravel()
    return Data(sparse.csr_matrix((np.ones(words.size), places), (n_rows, 2120)), y, z)


def _applicants(n_rows: int, seed: int) -> Data:
    rng = np.random.default_rng(seed)
    z, X = rng.integers(2, size=n_rows), rng.standard_normal((n_rows, 20))
    X[:, 0] += 1.2 * z
    return Data(X, (rng.normal(X[:, 0] + X[:, 1], 1.5) > 0.6).astype(int), z)


def _repeated(seed: int) -> Draw:
    """A thousand people, with ten rows each that hardly differ."""
    persons = np.arange(1000).repeat(10)
    X, y, z = (part[persons] for part in _applicants(1000, seed))
    X += np.random.default_rng([seed, 1]).normal(0, 0.05, X.shape)
    return Draw(Data(X, y, z), _population(_applicants, 300_000), persons)


def _table(n_rows: int, attribute: str, *details: str) -> Callable[[int], Draw]:
    return partial(_from_table, partial(_income, attribute, details or ("FIELD",)), n_rows)


def _made(make: Callable[..., Data], n_rows: int, n_unseen: int = 400_000) -> Callable[[int], Draw]:
    return partial(_from_generator, make, n_rows, n_unseen)


_TREE = partial(FairProjectionClassifier, DecisionTreeClassifier())
_BOOSTING = partial(FairProjectionClassifier, HistGradientBoostingClassifier(max_iter=30))
_REFITTED = partial(FairProjectionClassifier, HistGradientBoostingClassifier(), correction=False)
_BALANCED = partial(DistanceCovarianceClassifier, class_weight="balanced")
WORLDS = {
    "white": World(_table(20_000, "RAC1P == 1", "OCCP", "POBP")),
    "minority": World(_table(20_000, "RAC1P == 8", "OCCP", "POBP")),
    "races": World(_table(50_000, "race")),
    "races by sex": World(_table(50_000, "2 * race + SEX - 1")),
    "sex, race and age": World(_table(50_000, "4 * race + 2 * SEX + (AGEP > 40)"), 0.02),
    "classes": World(_made(_three_classes, 20_000)),
    "embeddings": World(partial(_from_table, faces, 5000), 0.02),
    "wide": World(_made(wide, 5000, 100_000), 0.02),
    "documents": World(_made(_documents, 4000, 100_000), 0.02),
    "tree": World(_made(_applicants, 12_000, 200_000), 0.05, _TREE),
    "people": World(_repeated, 0.03),
    "patients": World(_patients, 0.03),
    "mortgages": World(partial(_from_table, mortgages, 30_000), 0.05, _BALANCED),
    "regressor": World(partial(_from_table, _hours, 20_000), 0.05, DistanceCovarianceRegressor),
    "ticket": World(partial(_from_table, adult, 8000), 0.05, FairScratchTicketClassifier),
    "texts and numbers": World(_made(simulated.World("frame", 12, 2, 3).draw, 10_000)),
    "six groups": World(_made(simulated.World("array", 30, 2, 6).draw, 30_000)),
    "two categories": World(partial(_from_table, _two_categories, 20_000)),
    "three answers": World(partial(_from_table, _three_answers, 20_000), 0.05, _BOOSTING),
    "refitted, by sex": World(_table(20_000, "SEX"), 0.05, _REFITTED),
    "refitted, races": World(_table(50_000, "race"), 0.05, _REFITTED),
}
