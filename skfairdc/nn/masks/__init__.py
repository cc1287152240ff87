"""Masks over frozen weights: drawing the weights, searching, and predicting with what is left."""

from skfairdc.nn.masks._inits import INITS, draw_weights, looks_untrained
from skfairdc.nn.masks._layers import maskable_layers
from skfairdc.nn.masks._masks import (
    PATTERNS,
    add_masks,
    fix_masks,
    is_masked,
    plain_copy,
    remove_masks,
)
from skfairdc.nn.masks._shrink import shrink

__all__ = [
    "INITS",
    "PATTERNS",
    "add_masks",
    "draw_weights",
    "fix_masks",
    "is_masked",
    "looks_untrained",
    "maskable_layers",
    "plain_copy",
    "remove_masks",
    "shrink",
]
