"""Compare with fairlearn on Adult, then look into one model. Writes four pictures.

Needs the "compare" and "plot" extras.
"""

from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from skfairdc import (
    DistanceCovarianceClassifier,
    FairProjectionClassifier,
    FairScratchTicketClassifier,
)
from skfairdc.datasets import load_adult
from skfairdc.metrics import GroupRatesDisplay
from skfairdc.model_selection import HistoryDisplay, TradeoffDisplay, compare, fairness_path

adult = load_adult()
boosting = HistGradientBoostingClassifier()
models = {
    "Boosting": boosting,
    "ThresholdOptimizer": ThresholdOptimizer(estimator=boosting),
    "Network, max_gap=0.02": DistanceCovarianceClassifier(),
    "Network, max_gap=0.1": DistanceCovarianceClassifier(max_gap=0.1),
    "Ticket, max_gap=0.05": FairScratchTicketClassifier(max_gap=0.05),
    "Projected boosting, max_gap=0.08": FairProjectionClassifier(boosting, max_gap=0.08),
}
table = compare(models, adult.data, adult.target, sensitive_features=adult.sensitive_features, cv=3)
print(
    table[["accuracy", "delta_dp", "delta_eo", "fit_time", "needs_attribute"]].round(3).to_string()
)
TradeoffDisplay.from_comparison(table).figure_.savefig("comparison.png")

X, X_test, y, y_test, sex, sex_test = train_test_split(
    adult.data, adult.target, adult.sensitive_features, random_state=0
)
path = fairness_path(DistanceCovarianceClassifier(random_state=0), X, y, sensitive_features=sex)
TradeoffDisplay.from_path(path).figure_.savefig("path.png")

groups = X_test[["race"]].assign(sex=sex_test)
decisions = path.estimators[1].predict(X_test)
GroupRatesDisplay.from_predictions(y_test, decisions, sensitive_features=groups).figure_.savefig(
    "groups.png"
)

paper = DistanceCovarianceClassifier(
    fairness_weight=1, dual_step=300, max_epochs=10, random_state=0
)
paper.fit(X, y, sensitive_features=sex, X_val=X_test, y_val=y_test, sensitive_features_val=sex_test)
HistoryDisplay.from_estimator(paper).figure_.savefig("history.png")
