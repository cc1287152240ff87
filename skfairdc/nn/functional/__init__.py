"""Differentiable statistics of dependence, for any torch training loop."""

from skfairdc.nn.functional._statistics import distance_correlation, distance_covariance

__all__ = ["distance_correlation", "distance_covariance"]
