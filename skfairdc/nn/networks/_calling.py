"""Calling any module: token ids go with their attention mask, and logits may come wrapped."""

import inspect
from typing import Any

from torch import Tensor, nn


def logits_of(module: nn.Module, inputs: Any) -> Any:
    """What ``module`` returns, or its ``logits`` if it has any."""
    if inputs.dtype.is_floating_point or not _takes_mask(module):
        outputs = module(inputs)
    else:
        outputs = module(inputs, attention_mask=_attention_mask(module, inputs))
    return getattr(outputs, "logits", outputs)


def padding_id(module: nn.Module) -> int | None:
    """As a Hugging Face configuration names it, or else an embedding."""
    parts = list(module.modules())
    named = [getattr(getattr(part, "config", None), "pad_token_id", None) for part in parts]
    named += [getattr(part, "padding_idx", None) for part in parts]
    return next((each for each in named if each is not None), None)


def _takes_mask(module: nn.Module) -> bool:
    return "attention_mask" in inspect.signature(module.forward).parameters


def _attention_mask(module: nn.Module, ids: Tensor) -> Tensor:
    if (padding := padding_id(module)) is None:
        raise ValueError(
            "module takes an attention_mask, and does not say which id is padding. Set its "
            "config.pad_token_id, or the padding_idx of its embedding."
        )
    return (ids != padding).long()
