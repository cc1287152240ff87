"""What speed.py times. Each module's ``races()`` yields a ``Race`` for each row of its table."""

from collections.abc import Callable
from typing import Any, NamedTuple

Call = Callable[[], Any]


class Lanes(NamedTuple):
    """Two ways to do the same work, and how to say how good the result of either is."""

    ours: Call
    peer: Call
    quality: Callable[[Any], str] | None = None


class Race(NamedTuple):
    work: str
    peer: str
    prepare: Callable[[], Lanes]  # which is not timed
