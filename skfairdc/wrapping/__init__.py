"""Other libraries' classifiers, fitted and scored for steering."""

from skfairdc.wrapping._checks import check_classifier, check_is_estimator, warn_if_retrained
from skfairdc.wrapping._copies import CrossFitted, group_jobs, logits_of, memberships_of
from skfairdc.wrapping._documents import document_model
from skfairdc.wrapping._fitting import addressed, seeded_clone, takes

__all__ = [
    "CrossFitted",
    "addressed",
    "check_classifier",
    "check_is_estimator",
    "document_model",
    "group_jobs",
    "logits_of",
    "memberships_of",
    "seeded_clone",
    "takes",
    "warn_if_retrained",
]
