"""Gaps between groups, statistics of dependence, and scorers made of them."""

from skfairdc.metrics._display import GroupChangesDisplay, GroupRatesDisplay
from skfairdc.metrics._distance import distance_correlation, distance_covariance
from skfairdc.metrics._gaps import delta_dp, delta_eo, delta_eopp, signed_ddp, signed_deo
from skfairdc.metrics._ks import delta_ks
from skfairdc.metrics._report import group_report
from skfairdc.metrics._scorer import make_fairness_scorer

__all__ = [
    "GroupChangesDisplay",
    "GroupRatesDisplay",
    "delta_dp",
    "delta_eo",
    "delta_eopp",
    "delta_ks",
    "distance_correlation",
    "distance_covariance",
    "group_report",
    "make_fairness_scorer",
    "signed_ddp",
    "signed_deo",
]
