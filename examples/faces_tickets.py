"""The tickets paper's experiment: 10% of a random network against the dense one, on faces."""

from functools import partial

from faces import command_line, run

from skfairdc import FairNetClassifier, FairScratchTicketClassifier
from skfairdc.nn import Adversary

ticket = partial(FairScratchTicketClassifier, hidden_layer_sizes=[])
logistic = {"penalty": "logistic", "fairness_weight": 0.1}
models = {
    "Dense, logistic": FairNetClassifier(hidden_layer_sizes=[], **logistic),
    "Ticket, logistic": ticket(**logistic),
    "Ticket by row, logistic": ticket(sparsity_pattern="row", **logistic),
    "Ticket by kernel, logistic": ticket(sparsity_pattern="kernel", **logistic),
    "Ticket, adversarial": ticket(penalty="adversarial", fairness_weight=1),
    "Ticket, the paper's adversary": ticket(
        penalty=Adversary(remaining_ratio=0.1), fairness_weight=1, hidden_layer_sizes=[512]
    ),
    "Ticket, unconstrained": ticket(fairness_weight=0),
    "Ticket, max_gap = 0.02": ticket(),
}
run(command_line(__doc__), models)
