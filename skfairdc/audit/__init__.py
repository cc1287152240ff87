"""A reviewer's questions of a fitted model: what the correction did, and whether it still holds."""

from skfairdc.audit._batch import BatchCheck, check_batch
from skfairdc.audit._before_after import before_and_after

__all__ = ["BatchCheck", "before_and_after", "check_batch"]
