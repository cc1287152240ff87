"""A ``random_state``, in any of scikit-learn's forms, as one integer."""

from typing import Any

from sklearn.utils import check_random_state


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))
