"""What a Hugging Face tokenizer returns, as one matrix of token ids."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def is_tokenised(data: Any) -> bool:
    return isinstance(data, Mapping) and "input_ids" in data


def token_ids(tokenised: Mapping[str, Any]) -> np.ndarray:
    """The ids alone, if they say all: a module's attention mask is made anew from the padding."""
    if len({np.shape(row) for row in tokenised["input_ids"]}) > 1:
        raise ValueError("The rows of input_ids differ in length. Tokenise with padding=True.")
    ids = np.asarray(tokenised["input_ids"])
    hidden = ids[np.asarray(tokenised.get("attention_mask", np.ones_like(ids))) == 0]
    if len(np.unique(hidden)) > 1:
        raise ValueError("attention_mask hides more than padding. Put the padding's id there.")
    others = (name for name in tokenised if name not in ("input_ids", "attention_mask"))
    if lost := [name for name in others if np.any(tokenised[name])]:
        raise ValueError(
            f"Only input_ids and their attention mask reach the module, so {lost} would be lost. "
            'Pass X["input_ids"], and let the module derive the rest.'
        )
    return ids
