"""Boosting that is refitted to hold a constraint by itself, stays monotone, or is steered anew."""

import argparse
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import peers
import real
from common import ACS_CODES, Data, boosting, data_path, one_thread, show, split
from sklearn.model_selection import train_test_split
from training import figures, pair

from skfairdc import DistanceCovarianceClassifier, FairProjectionClassifier
from skfairdc.constraints import Parity

TABLES = [
    "Adult",
    "ACS, Alabama",
    "Bank",
    "Mortgages",
    "ACS, Vermont by sex *",
    "Communities",
    "Drug",
]
MONOTONE = {"loan_to_value_ratio_std": -1, "debt_to_income_ratio_std": -1, "income_std": 1}
MIDWEST = ["IL", "IN", "MI", "OH", "WI"]


def wrapped(train: Data, constraints: str, seed: int, max_gap: float, **options: Any) -> Any:
    model = FairProjectionClassifier(boosting(train.X, seed), max_gap=max_gap, random_state=seed)
    model.set_params(**options).fit(train.X, train.y, sensitive_features=train.z)
    return lambda test: model.predict(test.X)


def plain(train: Data, constraints: str, seed: int, max_gap: float) -> Any:
    model = boosting(train.X, seed).fit(train.X, train.y)
    return lambda test: model.predict(test.X)


def measured(fit: Any, name: str, seeds: int, max_gap: float = 0.02) -> np.ndarray:
    """The mean accuracy, gap and seconds. Small tables are split more often."""
    data, found = real.for_boosting(real.two_groups(real.TABLES[name])), []
    for seed in range(seeds * (3 if len(data.y) < 5000 else 1)):
        (train, test), start = split(data, seed), time.process_time()
        predict = fit(train, "demographic_parity", seed, max_gap)
        found.append([*figures(predict(test), test), time.process_time() - start])
    return np.mean(found, axis=0)


def refitted(seeds: int) -> list[dict[str, Any]]:
    """Parity at a gap of 2. Where the peer ends further out, ours is also asked for its gap."""
    refit, rows = partial(wrapped, correction=False), []
    fits = {"Plain": plain, "Corrected": wrapped, "Refitted": refit, "The peer": peers.reduction}
    for name in TABLES:
        free, _, ours, theirs = means = [measured(fit, name, seeds) for fit in fits.values()]
        row = {"Table": name} | {k: pair(each[:2]) for k, each in zip(fits, means, strict=True)}
        looser = measured(refit, name, seeds, theirs[1] / 100) if theirs[1] > 2 else None
        row["Refitted to its gap"] = "" if looser is None else pair(looser[:2])
        rows.append(row | {"Plain fits": ours[2] / free[2], "Times faster": theirs[2] / ours[2]})
    return rows


def monotone(seeds: int) -> list[dict[str, Any]]:
    """HMDA with 70% approved, and each race at four fifths of the white rate or more."""
    frame = pd.read_parquet(data_path("hmda/hmda.parquet")).dropna(subset="white")
    X, y = frame.loc[:, "term_360":"debt_to_income_ratio_std"], 1 - frame["high_priced"].astype(int)
    race = np.select([frame["black"] == 1, frame["asian"] == 1], ["black", "asian"], "white")
    rule, rows = Parity("selection_rate", min_ratio=0.8, reference="white", side="below"), []
    modes = {"Unconstrained": {"constraints": []}, "Corrected": {}}
    for name, options in (modes | {"Refitted": {"correction": False}}).items():
        found = []
        for seed in range(seeds):
            parts = train_test_split(X, y, race, random_state=seed)
            X_train, X_new, y_train, y_new, z, z_new = parts
            booster = boosting(X, seed).set_params(monotonic_cst=MONOTONE)
            model = FairProjectionClassifier(booster, constraints=rule, selection_rate=0.7)
            model.set_params(random_state=seed, **options)
            approved = model.fit(X_train, y_train, sensitive_features=z).predict(X_new)
            worse = [
                model.predict(X_new.assign(**{column: X_new[column] - step * sign}))
                for column, sign in MONOTONE.items()
                for step in (0.02, 0.3, 1)
            ]
            violated = np.sum(np.max(worse, axis=0) > approved)
            ratio = rule(y_new, approved, sensitive_features=z_new)
            found.append(
                [violated, 100 * approved.mean(), ratio, 100 * (1 - y_new[approved == 1].mean())]
            )
        violated, share, ratio, bad = np.mean(found, axis=0)
        row = {"Model": name, "Violations": f"{violated:.0f}", "Approved": share}
        rows.append(row | {"Ratio": f"{ratio:.3f}", "Bad loans": f"{bad:.2f}"})
    return rows


def moved(seeds: int) -> list[dict[str, Any]]:
    """Five Midwestern states with a budget of 40%, then 3,000 unlabelled rows of Mississippi."""
    frame = pd.read_parquet(data_path("acs/acsincome_2018_46states.parquet")).astype(ACS_CODES)
    frame["white"] = frame["RAC1P"] == 1
    inputs = frame.drop(columns=["PINCP", "RAC1P", "STATE"])
    rules = [Parity("selection_rate", by=each, min_ratio=0.8) for each in ("white", "SEX")]
    given, rows = {"sensitive_features": ["white", "SEX"]}, []
    wrapper = partial(FairProjectionClassifier, boosting(pd.DataFrame(), 0))
    for name, kind in {"Network": DistanceCovarianceClassifier, "Boosting": wrapper}.items():
        found = []
        for seed in range(seeds):
            home = frame[frame["STATE"].isin(MIDWEST)].sample(50_000, random_state=seed).index
            away = frame[frame["STATE"] == "MS"].sample(frac=1, random_state=seed).index
            X = inputs.astype({"OCCP": int}) if name == "Boosting" else inputs
            model = kind(constraints=rules, selection_rate=0.4, random_state=seed)
            model.fit(X.loc[home], frame["PINCP"][home].astype(int), **given)
            rest, own = X.loc[away[3000:]], []
            for each in (model, model.steer(X.loc[away[:3000]], **given)):
                decisions, told = each.predict(rest), each.constraints_
                truths = [
                    r(decisions, decisions, sensitive_features=rest[["white", "SEX"]])
                    for r in rules
                ]
                inside = (told["low"] <= truths) & (truths <= told["high"])
                own.append([100 * decisions.mean(), *100 * np.array(truths), inside.mean()])
            found.append(own)
        for when, each in zip(("as trained", "steered"), np.swapaxes(found, 0, 1), strict=True):
            share, race, sex, inside = each.mean(0)
            row = {"Model": f"{name}, {when}", "Selected": share}
            row |= {"Furthest from 40": np.abs(each[:, 0] - 40).max(), "Ratio, race": race}
            rows.append(row | {"Ratio, sex": sex, "Within the interval": f"{inside:.0%}"})
    return rows


PARTS = {each.__name__: each for each in (refitted, monotone, moved)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    one_thread()
    warnings.simplefilter("ignore")
    for name in options.only:
        show(PARTS[name](options.seeds), ".1f")


if __name__ == "__main__":
    main()
