"""What the displays share. matplotlib is imported only when one of them draws."""

from collections.abc import Sequence
from typing import Any

# Okabe and Ito's colours, which colour-blind readers can tell apart, less the pale yellow.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
_MARKERS = "osD^vPX<>*h"


def axes(ax: Any, count: int = 1, size: tuple[float, float] = (7, 4.5), **sharing: bool) -> Any:
    """The given axes, or ``count`` new ones in a row."""
    if ax is not None:
        if count > 1 and getattr(ax, "__len__", lambda: 1)() != count:
            raise ValueError(f"ax must be a sequence of {count} axes, one for each panel.")
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib. Install skfairdc with the extra "plot".'
        ) from error
    return plt.subplots(1, count, figsize=size, layout="constrained", **sharing)[1]  # type: ignore[call-overload]


def style(number: int) -> dict[str, str]:
    """Series differ in their marker as well as their colour."""
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def as_typed(texts: Sequence[Any]) -> None:
    """Keep dollar signs in a user's names from being read as mathematics."""
    for text in texts:
        text.set_parse_math(False)


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda value, _: f"{100 * value:.4g}")
