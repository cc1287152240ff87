"""A rate is a ratio of confusion counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_COUNTS = ("tp", "fn", "fp", "tn", "right", "all")


class Confusion(NamedTuple):
    """For each class along the last axis, the rows that have it as label, as decision, and both."""

    labelled: np.ndarray
    decided: np.ndarray
    right: np.ndarray

    def total(self, terms: str) -> np.ndarray:
        """A sum such as "tp + fn", with each class in turn as the favourable one."""
        labelled, decided, tp = self
        every = np.broadcast_to(labelled.sum(-1, keepdims=True), tp.shape)
        counts = {
            "tp": tp,
            "fn": labelled - tp,
            "fp": decided - tp,
            "tn": every - labelled - decided + tp,
            "right": np.broadcast_to(tp.sum(-1, keepdims=True), tp.shape),
            "all": every,
        }
        return np.sum([counts[term] for term in _terms(terms)], axis=0)


@dataclass(frozen=True)
class Rate:
    """A ratio of two sums of confusion counts. An entry in ``RATES`` gives it a name.

    The counts are "tp", "fn", "fp" and "tn", of the favourable class against all others; "right",
    the right decisions of any class; and "all".

    Parameters
    ----------
    hits, among : str
        The numerator and the denominator, such as "tp" and "tp + fn". The second includes
        the first.
    """

    hits: str
    among: str

    def __post_init__(self) -> None:
        if not {*_terms(self.hits), *_terms(self.among)} <= set(_COUNTS):
            raise ValueError(f'A rate is made of {_COUNTS}, joined by "+"; got {self}.')
        # Three classes show every kind of row, since a wrong decision need not involve the
        # favourable class.
        if np.greater(*self.weights(3)).any():
            raise ValueError(f"A rate is a share, so among must include the hits; got {self}.")

    def of(self, counts: Confusion) -> np.ndarray:
        """With each class as the favourable one; NaN where there is no row to count."""
        return ratio(counts.total(self.hits), counts.total(self.among))

    def weights(self, n_classes: int, n_labels: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """What a row adds to ``hits`` and to ``among``: (favourable class, label, decision)."""
        classes = np.eye(n_classes)
        labelled, decided = np.broadcast_arrays(classes[:n_labels, None], classes)
        one_row = Confusion(labelled, decided, labelled * decided)
        hits, among = (np.moveaxis(one_row.total(each), -1, 0) for each in (self.hits, self.among))
        return hits, among

    @property
    def needs_labels(self) -> bool:
        return any((each != each[:, :1]).any() for each in self.weights(3))

    @property
    def needs_favourable_class(self) -> bool:
        return not {*_terms(self.hits), *_terms(self.among)} <= {"right", "all"}


def ratio(hits: np.ndarray, among: np.ndarray) -> np.ndarray:
    return hits / np.where(among > 0, among, np.nan)


def _terms(text: str) -> list[str]:
    return [term.strip() for term in text.split("+")]


RATES = {
    "selection_rate": Rate("tp + fp", "all"),
    "tpr": Rate("tp", "tp + fn"),
    "fpr": Rate("fp", "fp + tn"),
    "fnr": Rate("fn", "tp + fn"),
    "precision": Rate("tp", "tp + fp"),
    "accuracy": Rate("right", "all"),
}


def named_rate(name: object) -> Rate:
    if not isinstance(name, str) or name not in RATES:
        raise ValueError(f"rate must be one of {list(RATES)}; got {name!r}.")
    return RATES[name]
