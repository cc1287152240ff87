"""Tickets at their defaults and a gap of 0.01, under each penalty, beside the dense network."""

import numpy as np
from common import acs, adult, fit_quietly, one_thread, show, split

from skfairdc import FairNetClassifier, FairScratchTicketClassifier
from skfairdc.metrics import delta_dp

PENALTIES = ["distance_covariance", "logistic", "hinge", "linear", "adversarial"]
MODELS = {"Dense": FairNetClassifier()} | {
    f"Ticket, {penalty}": FairScratchTicketClassifier(penalty=penalty) for penalty in PENALTIES
}


def main() -> None:
    one_thread()
    rows = []
    for label, model in MODELS.items():
        row, constant = {"Model": label}, 0
        for name, data in [("Adult", adult()), ("ACS", acs())]:
            scores = []
            for seed in range(20):
                train, test = split(data, seed)
                fit_quietly(model.set_params(max_gap=0.01, random_state=seed), train)
                decisions = model.predict(test.X)
                gap = delta_dp(test.y, decisions, sensitive_features=test.z)
                scores.append([np.mean(decisions == test.y), gap])
                constant += not 0.01 < decisions.mean() < 0.99
            for count in (5, 20):
                means = 100 * np.mean(scores[:count], 0)
                row[f"{name}, {count} seeds"] = "{:.2f} / {:.2f}".format(*means)
        rows.append(row | {"Constant, of 40": constant})
    show(rows)


if __name__ == "__main__":
    main()
