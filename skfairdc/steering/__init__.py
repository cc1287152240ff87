"""Measuring a model's gap on rows that it has not seen, and closing it. numpy only."""

from skfairdc.steering._cells import Cells
from skfairdc.steering._decisions import ClassDecisions, Decisions, QuantityDecisions
from skfairdc.steering._held_out import HeldOut, Report, Scores, ScoreSet
from skfairdc.steering._steer import find_multipliers, find_weight
from skfairdc.steering._warnings import warn_of_constant, warn_of_shortfall

__all__ = [
    "Cells",
    "ClassDecisions",
    "Decisions",
    "HeldOut",
    "QuantityDecisions",
    "Report",
    "ScoreSet",
    "Scores",
    "find_multipliers",
    "find_weight",
    "warn_of_constant",
    "warn_of_shortfall",
]
