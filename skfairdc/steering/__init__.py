"""Scores and constraints in, a correction and its evidence out. It knows nothing of networks."""

from skfairdc.steering._correction import Correction, Scores
from skfairdc.steering._decisions import Decisions
from skfairdc.steering._evidence import CONSTANT, Outcome
from skfairdc.steering._folds import FOLDS, deal_folds
from skfairdc.steering._guides import PenaltyGuide, PriceGuide
from skfairdc.steering._held_out import rows_to_score
from skfairdc.steering._known import known_memberships
from skfairdc.steering._plan import Labelled, Plan, warn_of_duplicates
from skfairdc.steering._request import Request
from skfairdc.steering._score_parity import hold_out
from skfairdc.steering._settling import settle

__all__ = [
    "CONSTANT",
    "FOLDS",
    "Correction",
    "Decisions",
    "Labelled",
    "Outcome",
    "PenaltyGuide",
    "Plan",
    "PriceGuide",
    "Request",
    "Scores",
    "deal_folds",
    "hold_out",
    "known_memberships",
    "rows_to_score",
    "settle",
    "warn_of_duplicates",
]
