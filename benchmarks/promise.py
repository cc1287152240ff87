"""Whether the constraints hold on the population, and whether the model says so truthfully.

Each world is steered to parity, to equalized odds and to a ratio of 0.8, on average and at 90%
confidence. A ratio counts as its distance from 1, so less is better throughout.
"""

import argparse
import copy
import warnings
from typing import Any

import numpy as np
import pandas as pd
from common import Data, one_thread, show
from sklearn.base import is_classifier
from sklearn.utils.parallel import Parallel, delayed
from worlds import WORLDS

from skfairdc import FairnessWarning
from skfairdc.constraints import Parity
from skfairdc.metrics import delta_dp, delta_eo, delta_ks

RATIO = Parity("selection_rate", min_ratio=0.8)
CRITERIA = {
    "Parity": ("demographic_parity", delta_dp),
    "Odds": ("equalized_odds", delta_eo),
    "Ratio": (RATIO, RATIO),
}


def trial(name: str, seed: int, parameters: dict[str, Any]) -> list[dict[str, Any]]:
    """One training set. Its networks are trained once, and steered to each request."""
    one_thread()
    warnings.simplefilter("ignore", FairnessWarning)
    world, records = WORLDS[name], []
    train, unseen, persons = world.draw(seed)
    shared = world.model(max_gap=world.max_gap, random_state=seed, **parameters)
    rows, learners = shared._read_rows(train.X, train.y, None, train.z, persons, [None] * 4), {}
    criteria = CRITERIA if is_classifier(shared) else {"Parity": (None, delta_ks)}
    for criterion, (constraints, measure) in criteria.items():
        for confidence in (None, 0.9):
            model = copy.copy(shared).set_params(confidence=confidence)
            if is_classifier(model):
                model.set_params(constraints=constraints, pos_label=1)
            model._fit_rows(rows, learners)
            setting = {"World": name, "Criterion": criterion, "confident": bool(confidence)}
            records.append(setting | judged(model, measure, unseen))
    return records


def judged(model: Any, measure: Any, unseen: Data) -> dict[str, float]:
    predictions, told = model.predict(unseen.X), model.constraints_.iloc[0]
    options = {"pos_label": 1} if measure is RATIO else {}
    true = measure(unseen.y, predictions, sensitive_features=unseen.z, **options)
    values = np.array([told["asked"], told["expected"], true, told["low"], told["high"]])
    asked, expected, true, *ends = 1 - values if measure is RATIO else values
    return {
        "asked": asked,
        "told": expected,
        "true": true,
        "above": true > max(ends),
        "exceeds": true > asked,
        "holds": told["holds"],
        "accuracy": np.mean(predictions == unseen.y) if is_classifier(model) else np.nan,
    }


def summary(fits: pd.DataFrame) -> pd.Series:
    usual, confident = fits[~fits["confident"]], fits[fits["confident"]]
    certified = confident[confident["holds"]]
    asked, told, true = 100 * usual[["asked", "told", "true"]].mean()
    return pd.Series(
        {
            "Asked": f"{asked:.0f}",
            "Told": told,
            "True": f"{true:.1f} ± {100 * usual['true'].sem():.1f}",
            "Warned": (~usual["holds"]).sum(),
            "Above interval": usual["above"].sum(),
            "At 90%: certified": len(certified),
            "of which exceed": certified["exceeds"].sum(),
            "Others that exceed": confident["exceeds"].sum() - certified["exceeds"].sum(),
            "Accuracy lost": 100 * (usual["accuracy"].mean() - confident["accuracy"].mean()),
        },
        dtype=object,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=30, help="training sets for each world")
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    parser.add_argument("--no-correction", action="store_true")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    parameters = {"correction": False} if options.no_correction else {}
    trials = Parallel(options.jobs)(
        delayed(trial)(name, seed, parameters)
        for name in options.worlds
        for seed in range(options.sets)
    )
    fits = pd.DataFrame([record for records in trials for record in records])
    show(fits.groupby(["World", "Criterion"], sort=False).apply(summary).reset_index(), ".1f")
    show([{"Fits": len(fits) // 2} | summary(fits).iloc[3:].to_dict()], ".1f")


if __name__ == "__main__":
    main()
