"""Whether max_gap holds, and gap_interval_ covers, on 200,000 unseen rows of the 46-state ACS."""

import warnings

import numpy as np
import pandas as pd
from common import GAPS, Data, census, data_path, one_thread, show
from sklearn.model_selection import train_test_split

from skfairdc import DistanceCovarianceClassifier, DistanceCovarianceRegressor, FairnessWarning
from skfairdc.metrics import delta_ks
from skfairdc.model_selection import fairness_path

MAX_GAPS = [0.02, 0.05]
SEEDS = range(10)
FEWEST_ROWS = 30  # of a group that the promise covers


def main() -> None:
    one_thread()
    warnings.simplefilter("ignore", FairnessWarning)
    frame = pd.read_parquet(data_path("acs/acsincome_2018_46states.parquet"))
    white = census(frame)
    no_sex, sex = white.X.drop(columns="SEX"), frame["SEX"].to_numpy()
    parity = DistanceCovarianceClassifier()
    odds = DistanceCovarianceClassifier(constraints="equalized_odds")
    hours = Data(no_sex.drop(columns="WKHP"), frame["WKHP"].to_numpy(float), sex)
    settings = [
        ("Parity, white or not", parity, white),
        ("Equalized odds, white or not", odds, white),
        ("Parity, (white or not) × sex", parity, Data(no_sex, white.y, 2 * white.z + sex)),
        (
            "Parity, nine races × sex",
            parity,
            Data(no_sex, white.y, 2 * frame["RAC1P"].to_numpy() + sex),
        ),
        ("Regression of hours, sex", DistanceCovarianceRegressor(), hours),
    ]
    rows = []
    for name, model, data in settings:
        gap = GAPS[model.constraints] if hasattr(model, "constraints") else delta_ks
        for n_rows in (20_000, 2000):
            for seed in SEEDS:
                parts = train_test_split(
                    *data, train_size=n_rows, test_size=200_000, random_state=seed
                )
                train, test = Data(*parts[::2]), Data(*parts[1::2])
                covered = np.bincount(train.z, minlength=data.z.max() + 1)[test.z] >= FEWEST_ROWS
                test = Data(*(part[covered] for part in test))
                model.set_params(random_state=seed)
                path = fairness_path(
                    model, train.X, train.y, sensitive_features=train.z, max_gaps=MAX_GAPS
                )
                for fitted in path.estimators:
                    reached = gap(
                        test.y, fitted.predict(test.X), sensitive_features=test.z, agg="max"
                    )
                    low, high = fitted.gap_interval_
                    rows.append(
                        {
                            "Setting": name,
                            "Rows": n_rows,
                            "`max_gap`": 100 * fitted.max_gap,
                            "Test gap": 100 * reached,
                            "`gap_`": 100 * fitted.gap_,
                            "Covered, of 10": 10 * (low <= reached <= high),
                        }
                    )
    show(
        pd.DataFrame(rows)
        .groupby(["Setting", "Rows", "`max_gap`"], sort=False)
        .mean()
        .reset_index(),
        ".3g",
    )


if __name__ == "__main__":
    main()
