"""A column of scores from elsewhere, as a classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtri
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skfairdc._warnings import warn
from skfairdc.inputs import (
    as_dense,
    as_table,
    class_codes,
    learn_classes,
    read_numbers,
    read_sample,
)

_KNOTS = 101  # between which a score's rank is interpolated
_BENDS = np.array([-np.inf, -1.3, -0.5, 0.5, 1.3, np.inf])  # of the log odds, in normal scores
_LEAST_SLOPE = 0.01  # so that no two scores tie, which a budget could not split


class ScoreColumn(ClassifierMixin, BaseEstimator):
    """A classifier whose score is a column of ``X``, for ``FairProjectionClassifier`` to wrap.

    Higher is more likely the second of two classes. Scores that all lie in [0, 1] are taken for
    probabilities. Any others are calibrated on ``y``, in a way that keeps their order.

    Parameters
    ----------
    name : str or int
        The column's name, or its position in an array.

    Attributes
    ----------
    classes_ : array
    knots_, logits_ : arrays, or None for probabilities
        The log odds at some scores. They are linear in between, and go on so beyond the ends.

    See Also
    --------
    FairProjectionClassifier : It infers the group from the other columns.

    Examples
    --------
    >>> X = pd.DataFrame({"points": [520, 580, 610, 640, 700, 760]})
    >>> ScoreColumn("points").fit(X, [0, 0, 0, 1, 1, 1]).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    def __init__(self, name: Any) -> None:
        self.name = name

    @property
    def monotonic_cst(self) -> dict[Any, int]:
        """As scikit-learn's trees declare it, so that a correction keeps the scores' order."""
        return {self.name: 1}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the classes and, unless the scores are probabilities, what they mean."""
        sample = read_sample(X, y, sample_weight, None, "auto")
        self.classes_, scores = learn_classes(sample.y), self._scores(sample.X)
        if len(self.classes_) != 2:
            raise ValueError(f"ScoreColumn is for two classes, and y has {self.classes_.tolist()}.")
        labels, ranks = class_codes(sample.y, self.classes_), rankdata(scores)
        difference = ranks[labels == 1].mean() - ranks[labels == 0].mean()
        if difference < -3 * ranks.std() * np.sqrt((1 / np.bincount(labels)).sum()):
            warn(
                f"A higher {self.name!r} goes with {self.classes_.tolist()[0]!r}, and is taken to "
                f"mean {self.classes_.tolist()[1]!r}. Reverse the scores."
            )
        self.knots_: Any = None
        self.logits_: Any = None
        if scores.min() < 0 or scores.max() > 1:
            normal = ndtri((ranks - 0.5) / len(ranks))
            picked = scores.argsort()[np.linspace(0, len(scores) - 1, _KNOTS).astype(int)]
            self.knots_, first = np.unique(scores[picked], return_index=True)
            slopes = _rising_logit(_ramps(normal), labels, sample.row_weights)
            self.logits_ = _ramps(normal[picked[first]]) @ slopes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_``, of shape (n, 2)."""
        check_is_fitted(self)
        scores = self._scores(as_table(X))
        if self.knots_ is not None:
            slope = np.ptp(self.logits_) / (np.ptp(self.knots_) or 1)
            beyond = scores - scores.clip(self.knots_[0], self.knots_[-1])
            scores = expit(np.interp(scores, self.knots_, self.logits_) + slope * beyond)
        elif scores.min() < 0 or scores.max() > 1:
            raise ValueError(
                f"{self.name!r} held probabilities in fit, and now runs from {scores.min():g} to "
                f"{scores.max():g}. Give it on the same scale."
            )
        return np.column_stack([1 - scores, scores])

    def predict(self, X: Any) -> np.ndarray:
        """The more probable class."""
        return self.classes_[self.predict_proba(X).argmax(1)]

    def _scores(self, X: Any) -> np.ndarray:
        names = list(X.columns if isinstance(X, pd.DataFrame) else range(X.shape[1]))
        if self.name not in names:
            raise ValueError(f"X has no column {self.name!r}. Its first ones are {names[:10]}.")
        scores = as_dense(read_numbers(X, np.array([names.index(self.name)])))[:, 0].astype(float)
        if np.isnan(scores).any():
            raise ValueError(f"Column {self.name!r} has missing scores. Fill or drop those rows.")
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.classifier_tags.multi_class = True, False
        return tags


def _ramps(normal: np.ndarray) -> np.ndarray:
    """A constant, and how far each normal score reaches into each piece between two bends."""
    return np.column_stack([np.ones(len(normal)), normal[:, None].clip(_BENDS[:-1], _BENDS[1:])])


def _rising_logit(ramps: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A logistic regression with positive slopes, and a slight ridge in case the classes part."""
    signs, ridge = 2 * labels - 1, np.r_[0, np.full(ramps.shape[1] - 1, 0.01)] * weights.mean()

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (ramps @ slopes)
        value = ridge @ slopes**2 / 2 - weights @ log_expit(margins)
        return value, ridge * slopes - (weights * signs * expit(-margins)) @ ramps

    bounds = [(None, None), *[(_LEAST_SLOPE, None)] * (ramps.shape[1] - 1)]
    return minimize(loss, np.r_[0, np.ones(ramps.shape[1] - 1)], jac=True, bounds=bounds).x
