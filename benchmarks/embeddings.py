"""UTKFace's faces as the 512 features of a published ResNet-18, computed once and kept."""

import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import torch
from common import Data, data_path
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from skfairdc.datasets import load_utkface

_KEPT = Path(tempfile.gettempdir(), "skfairdc-utkface-embeddings.npy")
_MEAN, _SCALE = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


@cache
def faces() -> Data:
    """Whether the person is over 35, by white or not."""
    with warnings.catch_warnings(action="ignore"):
        table = load_utkface(data_path("utkface_64.zip"))
    if not _KEPT.exists():
        weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        batches = (table.data[start : start + 256] for start in range(0, len(table.data), 256))
        np.save(_KEPT, np.vstack([_features(weights, each.load()) for each in batches]))
    is_older = (table.frame["age"] > 35).to_numpy(int)
    return Data(np.load(_KEPT), is_older, np.asarray(table.sensitive_features, int))


def _features(weights: dict[str, Tensor], pixels: np.ndarray) -> Tensor:
    def layer(inputs: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        kernel = weights[f"{convolution}.weight"]
        outputs = functional.conv2d(inputs, kernel, None, stride, kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(outputs, *(weights[f"{norm}.{part}"] for part in parts))

    values = (torch.tensor(pixels) / 255 - _MEAN) / _SCALE
    values = functional.max_pool2d(layer(values, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{place}" for stage in range(1, 5) for place in (0, 1)):
        stride = 1 + (f"{block}.downsample.0.weight" in weights)
        branch = layer(values, f"{block}.conv1", f"{block}.bn1", stride).relu()
        if stride > 1:
            values = layer(values, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        values = (values + layer(branch, f"{block}.conv2", f"{block}.bn2", 1)).relu()
    return values.mean((2, 3))
