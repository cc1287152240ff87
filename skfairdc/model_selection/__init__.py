"""Choosing among models that trade accuracy against a gap."""

from skfairdc.model_selection._refit import best_within

__all__ = ["best_within"]
