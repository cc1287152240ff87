"""Other libraries' classifiers, fitted and scored for steering."""

from skfairdc.wrapping._checks import (
    check_classifier,
    check_is_estimator,
    check_refittable,
    warn_if_retrained,
)
from skfairdc.wrapping._copies import CrossFitted
from skfairdc.wrapping._documents import document_model
from skfairdc.wrapping._fitting import addressed, seeded_clone, takes
from skfairdc.wrapping._jobs import Job, group_jobs, logits_of, memberships_of
from skfairdc.wrapping._monotone import held_fixed
from skfairdc.wrapping._parameters import for_estimator, of_rows, with_tables
from skfairdc.wrapping._refitting import refitted

__all__ = [
    "CrossFitted",
    "Job",
    "addressed",
    "check_classifier",
    "check_is_estimator",
    "check_refittable",
    "document_model",
    "for_estimator",
    "group_jobs",
    "held_fixed",
    "logits_of",
    "memberships_of",
    "of_rows",
    "refitted",
    "seeded_clone",
    "takes",
    "warn_if_retrained",
    "with_tables",
]
