"""Each row's score and decision, without the correction and with it."""

from typing import Any

import pandas as pd

from skfairdc.audit._models import check_model
from skfairdc.inputs import positive_index


def before_and_after(model: Any, X: Any, *, sensitive_features: Any = None) -> pd.DataFrame:
    """For each row, the score and the decision before and after the correction.

    Before is the members' mean output, decided at the same threshold. After is what the model
    predicts. They are the same under a numeric ``fairness_weight``. Under ``correction=False`` they
    differ at most by a move that no group bears on, which a ``Bound`` may need.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor of this package.
    X : as for ``predict``
    sensitive_features : array-like, default=None
        As for ``predict``: only under ``correction="known"``.

    Returns
    -------
    DataFrame
        With the index of ``X``, and the columns ``score_before``, ``score_after``,
        ``decision_before``, ``decision_after`` and ``changed``. A score is the probability of the
        favourable class, which of two is the second unless ``pos_label`` is set. Of more classes,
        with no ``pos_label``, it is that of the class which is decided in the end. For a regressor
        there are only the scores, which are its predictions.
    """
    check_model(model)
    given = {"sensitive_features": sensitive_features}
    models = {"before": _uncorrected(model), "after": model}
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    if not hasattr(model, "classes_"):
        scores = {f"score_{when}": each.predict(X, **given) for when, each in models.items()}
        return pd.DataFrame(scores, index)

    answers = {when: each._answers(X, sensitive_features) for when, each in models.items()}
    probabilities = {when: each[0] for when, each in answers.items()}
    scored = _scored_class(model, probabilities["after"])
    table = pd.DataFrame(
        {f"score_{when}": each[range(len(each)), scored] for when, each in probabilities.items()}
        | {f"decision_{when}": each[1] for when, each in answers.items()},
        index,
    )
    return table.assign(changed=table["decision_before"] != table["decision_after"])


def _scored_class(model: Any, probabilities: Any) -> Any:
    if hasattr(model, "threshold_") or hasattr(model, "_payoff"):
        return model._favourable
    if model.pos_label is not None:
        return positive_index(model.classes_.tolist(), model.pos_label)
    return 1 if len(model.classes_) == 2 else probabilities.argmax(1)


def _uncorrected(model: Any) -> Any:
    if getattr(model, "fairness_weight", "auto") != "auto":
        return model
    if hasattr(model, "module_"):
        return model._with_correction(None)
    return model._with_correction(lambda outputs, memberships: outputs.mean(0))
