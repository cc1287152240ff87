"""What a model's decisions must satisfy, and how to measure that on any predictions."""

from skfairdc.constraints._constraints import Bound, Constraint, Measurement, Parity
from skfairdc.constraints._rates import RATES, Rate

__all__ = ["RATES", "Bound", "Constraint", "Measurement", "Parity", "Rate"]
