"""What an estimator was asked to hold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit

from skfairdc.constraints import Bound
from skfairdc.constraints._criterion import Criterion
from skfairdc.constraints._named import (
    SCORE_PARITY,
    as_constraints,
    class_criteria,
    distribution_criterion,
)
from skfairdc.inputs import positive_index

# A quantity's levels and the edges between them, as quantiles. They lie closer in the tails, since
# no rate shows a gap within the outermost level.
_QUANTILES = np.sin(np.linspace(0, np.pi / 2, 2 * 28 + 1)) ** 2
LEVELS, EDGES = _QUANTILES[1::2], _QUANTILES[2:-1:2]


@dataclass(frozen=True)
class Request:
    """The estimators' parameters of the same names. ``classes`` is None for a quantity.

    ``is_monotone`` asks that a higher score never get a worse decision, other things being equal.
    """

    classes: list[Any] | None
    max_gap: float
    agg: str
    correction: bool | str
    confidence: float | None
    constraints: Any = ()
    pos_label: Any = None
    selection_rate: float | None = None
    threshold: float | None = None
    objective: Any = None
    is_monotone: bool = False

    def __post_init__(self) -> None:
        if self.selection_rate is not None and self.threshold is not None:
            raise ValueError("Set selection_rate or threshold, not both: each fixes the other.")
        if self.has_operating_point and self.n_outputs != 2:
            raise ValueError(
                f"selection_rate and threshold are for two classes, and y has {self.classes}."
            )
        if self.objective is not None:
            if self.n_outputs != 2:
                raise ValueError(f"objective is for two classes, and y has {self.classes}.")
            if self.threshold is not None or self.is_of_distributions:
                raise ValueError(
                    "objective gives each row a threshold of its own, so it goes with neither "
                    'threshold nor "score_parity". Leave one out.'
                )
        if self.classes is not None and self.is_of_distributions:
            if self.n_outputs != 2:
                raise ValueError(f'"score_parity" is for two classes, and y has {self.classes}.')
            if len(set(as_constraints(self.constraints))) > 1:
                raise ValueError(
                    '"score_parity" cannot be held together with other constraints. It holds '
                    "parity of the selection rate at every threshold already."
                )

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def has_operating_point(self) -> bool:
        return self.selection_rate is not None or self.threshold is not None

    @property
    def is_of_distributions(self) -> bool:
        """Whether it is the groups' scores that must be alike, and not the rates of decisions."""
        return self.classes is None or SCORE_PARITY in as_constraints(self.constraints)

    @property
    def favourable(self) -> int:
        assert self.classes is not None
        return positive_index(self.classes, self.pos_label)

    def criteria(self) -> list[Criterion]:
        if self.is_of_distributions:
            name = SCORE_PARITY if self.classes else "equal distributions"
            return [distribution_criterion(name, len(LEVELS), self.max_gap, self.agg)]
        assert self.classes is not None
        options = self.classes, self.pos_label, self.max_gap, self.agg
        listed = dict.fromkeys(as_constraints(self.constraints))
        return [criterion for each in listed for criterion in class_criteria(each, *options)]

    def volume(self) -> list[Criterion]:
        """What measures all rows together: the share that is selected, or below each level."""
        if self.is_of_distributions:
            return [replace(self.criteria()[0], kind="at_least", bound=0, by=())]
        if self.n_outputs != 2:
            return []
        favourable = 1 if self.selection_rate is None else self.favourable
        return Bound("selection_rate", at_least=0).criteria(2, favourable)

    def anchor(self, lead: float) -> np.ndarray:
        """For a threshold at which the favourable class's logit has this lead."""
        return lead * (np.arange(2) == self.favourable)

    def fixed_anchor(self) -> np.ndarray:
        """That of ``threshold``, or of the most probable class."""
        if self.threshold is None:
            return np.zeros(self.n_outputs)
        return self.anchor(logit(self.threshold))
