"""The data sets of the two papers."""

from skfairdc.datasets._acs import fetch_acs_income
from skfairdc.datasets._adult import load_adult
from skfairdc.datasets._celeba import load_celeba
from skfairdc.datasets._utkface import load_utkface

__all__ = ["fetch_acs_income", "load_adult", "load_celeba", "load_utkface"]
