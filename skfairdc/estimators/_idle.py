"""Settings that a fit would not act on, given the others."""

import inspect
from collections.abc import Iterator
from typing import Any

from skfairdc._warnings import warn
from skfairdc.constraints import Bound
from skfairdc.constraints._named import as_constraints


def check_promises(model: Any) -> None:
    """Refuse what promises something that only steering can give, if nothing is steered."""
    if _is_steered(model):
        return
    promises = [repr(each) for each in _constraints(model) if isinstance(each, Bound)]
    if model.confidence is not None:
        promises.append(f"confidence={model.confidence}")
    if model.correction == "known":
        promises.append('correction="known"')
    if promises:
        raise ValueError(
            f"Under fairness_weight={model.fairness_weight} nothing is steered, so nothing would "
            f'see to {" or ".join(promises)}. Set fairness_weight="auto", or leave that out.'
        )


def warn_of_idle_settings(model: Any, has_validation_rows: bool) -> None:
    defaults = inspect.signature(type(model)).parameters
    for name, reason in dict(_idle(model, has_validation_rows)).items():
        if name in defaults and repr(value := getattr(model, name)) != repr(defaults[name].default):
            warn(f"{name}={value!r} has no effect, since {reason}. Leave it out.")


def _idle(model: Any, has_validation_rows: bool) -> Iterator[tuple[str, str]]:
    """Each parameter that would change nothing, and why."""
    constraints = _constraints(model)
    if not any(isinstance(each, str) for each in constraints):
        reason = "it is for constraints given by name, and a Parity or a Bound has its own bound"
        yield from (("max_gap", reason), ("agg", reason))
    # A weight of 0 says outright that no constraint is wanted.
    elif not _is_steered(model) and model.fairness_weight and not has_validation_rows:
        reason = 'a numeric fairness_weight steers to no gap, as "auto" does'
        yield from (("max_gap", reason), ("agg", reason))
    if not constraints:
        yield "confidence", "there is no constraint"
    has_groups = any(isinstance(each, str) or each.needs_groups for each in constraints)
    if model.correction == "known" and not has_groups:
        yield "correction", "no constraint compares groups"
    if _is_steered(model):
        yield "dual_step", 'fairness_weight="auto" finds the weight by itself'
    if has_validation_rows:
        yield "cv", "one model is trained, and measured on the validation rows"
    if callable(getattr(model, "module", None)):
        yield "hidden_layer_sizes", "module has layers of its own"
    if getattr(model, "encoding", "auto") is None:
        yield "categorical_features", "encoding=None hands the columns to the network as they are"


def _constraints(model: Any) -> list[Any]:
    return as_constraints(getattr(model, "constraints", "demographic_parity"))


def _is_steered(model: Any) -> bool:
    return bool(getattr(model, "fairness_weight", "auto") == "auto")
