"""Scores and constraints in, a correction and its evidence out. It knows nothing of networks."""

from skfairdc.steering._anew import steer_anew
from skfairdc.steering._correction import Correction, RankCorrection, Scores
from skfairdc.steering._driver import Fitted, fit_to_constraints
from skfairdc.steering._evidence import Outcome
from skfairdc.steering._folds import USUAL_MEMBERS, Folds, deal_folds
from skfairdc.steering._held_out import HeldOut, are_constant, expected_payoffs
from skfairdc.steering._known import known_memberships
from skfairdc.steering._messages import CONSTANT
from skfairdc.steering._plan import Labelled, Plan, warn_of_duplicates
from skfairdc.steering._request import Request
from skfairdc.steering._steering import measure, refit, teach

__all__ = [
    "CONSTANT",
    "USUAL_MEMBERS",
    "Correction",
    "Fitted",
    "Folds",
    "HeldOut",
    "Labelled",
    "Outcome",
    "Plan",
    "RankCorrection",
    "Request",
    "Scores",
    "are_constant",
    "deal_folds",
    "expected_payoffs",
    "fit_to_constraints",
    "known_memberships",
    "measure",
    "refit",
    "steer_anew",
    "teach",
    "warn_of_duplicates",
]
