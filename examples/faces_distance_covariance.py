"""The distance-covariance paper's experiment: faces, from a training set with a planted bias."""

from functools import partial

from faces import command_line, run

from skfairdc import DistanceCovarianceClassifier

network = partial(DistanceCovarianceClassifier, hidden_layer_sizes=[100])
models = {
    "Unconstrained": network(fairness_weight=0),
    "λ = 1": network(fairness_weight=1),
    "Parity, max_gap = 0.02": network(),
    "Equalized odds, max_gap = 0.02": network(constraints="equalized_odds"),
}
run(command_line(__doc__), models)
