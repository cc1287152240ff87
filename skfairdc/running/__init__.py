"""Running a module, to train or to predict: its device, seeds and threads, and its outputs."""

from skfairdc.running._chunks import chunk_rows, evaluate, to_device
from skfairdc.running._devices import kept_placed, training_device
from skfairdc.running._lookups import as_lookups
from skfairdc.running._runtime import (
    LARGE_NETWORK,
    default_modes,
    mixed_precision,
    on_cpu_with_seed,
    seeded,
    threads_for,
)
from skfairdc.running._scoring import outputs_of, score_members

__all__ = [
    "LARGE_NETWORK",
    "as_lookups",
    "chunk_rows",
    "default_modes",
    "evaluate",
    "kept_placed",
    "mixed_precision",
    "on_cpu_with_seed",
    "outputs_of",
    "score_members",
    "seeded",
    "threads_for",
    "to_device",
    "training_device",
]
