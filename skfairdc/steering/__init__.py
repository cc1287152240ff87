"""Scores and constraints in, a correction and its evidence out. It knows nothing of networks."""

from skfairdc.steering._correction import Correction, Scores
from skfairdc.steering._decisions import Decisions
from skfairdc.steering._evidence import CONSTANT, Outcome
from skfairdc.steering._folds import FOLDS, deal_folds
from skfairdc.steering._held_out import HeldOut, rows_to_score
from skfairdc.steering._known import known_memberships
from skfairdc.steering._plan import Labelled, Plan, warn_of_duplicates
from skfairdc.steering._request import Request
from skfairdc.steering._weight import find_weight

__all__ = [
    "CONSTANT",
    "FOLDS",
    "Correction",
    "Decisions",
    "HeldOut",
    "Labelled",
    "Outcome",
    "Plan",
    "Request",
    "Scores",
    "deal_folds",
    "find_weight",
    "known_memberships",
    "rows_to_score",
    "warn_of_duplicates",
]
