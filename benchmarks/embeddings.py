"""UTKFace's faces as the 512 features of a published ResNet-18, computed once and kept."""

import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from common import Data, data_path
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from skfairdc.datasets import load_utkface
from skfairdc.nn import ResNet18

_KEPT = Path(tempfile.gettempdir(), "skfairdc-utkface-embeddings.npy")


@cache
def faces() -> Data:
    """Whether the person is over 35, by white or not."""
    with warnings.catch_warnings(action="ignore"):
        table = load_utkface(data_path("utkface_64.zip"))
    if not _KEPT.exists():
        weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        np.save(_KEPT, ResNet18().load_backbone(weights).embed(table.data.load()))
    is_older = (table.frame["age"] > 35).to_numpy(int)
    return Data(np.load(_KEPT), is_older, np.asarray(table.sensitive_features, int))
