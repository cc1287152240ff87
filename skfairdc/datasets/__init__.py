"""The two tables of the distance-covariance paper."""

from skfairdc.datasets._acs import fetch_acs_income
from skfairdc.datasets._adult import load_adult

__all__ = ["fetch_acs_income", "load_adult"]
