"""ResNet-18 (He et al., 2016), under torchvision's parameter names."""

import copy
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

_IMAGENET_MEANS, _IMAGENET_SCALES = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_IMAGES_AT_ONCE = 64


class ResNet18(nn.Module):
    """With its defaults, it loads torchvision's and timm's published weights as they are.

    Parameters
    ----------
    n_outputs : int, default=1000
    hidden : sequence of int, default=()
        The widths of the head's hidden layers, between the 512 pooled features and ``fc``.
    n_channels : int, default=3
    small_stem : bool, default=False
        Begin with a 3×3 convolution of stride 1, which keeps more of a small image, for four
        times the work. Published weights do not fit it.
    raw_pixels : bool, default=False
        Take RGB values from 0 to 255, and standardise them by ImageNet's means and scales, as
        published weights expect. Give an estimator ``encoding=None`` with it.
    """

    raw_pixels = False  # for an instance that was pickled without the attribute

    def __init__(
        self,
        n_outputs: int = 1000,
        hidden: Sequence[int] = (),
        n_channels: int = 3,
        small_stem: bool = False,
        raw_pixels: bool = False,
    ) -> None:
        super().__init__()
        self.design = {
            "n_outputs": n_outputs,
            "hidden": list(hidden),
            "n_channels": n_channels,
            "small_stem": small_stem,
            "raw_pixels": raw_pixels,
        }
        self.raw_pixels = raw_pixels
        self.conv1 = _convolution(n_channels, 64, *((3, 1) if small_stem else (7, 2)))
        self.bn1 = nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(n_inputs, width), _Block(width, width))
            for n_inputs, width in pairwise([64, 64, 128, 256, 512])
        )
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.hidden = nn.Sequential()
        for pair in pairwise([512, *hidden]):
            self.hidden.extend([nn.Linear(*pair), nn.ReLU()])
        self.fc = nn.Linear([512, *hidden][-1], n_outputs)

    def forward(self, images: Tensor) -> Tensor:
        maps = self._maps(_as_in_imagenet(images) if self.raw_pixels else images)
        return self.fc(self.hidden(self.avgpool(maps).flatten(1)))

    def _maps(self, images: Tensor, n_stages: int = 4) -> Tensor:
        values = self.maxpool(self.bn1(self.conv1(images)).relu_())
        for stage in (self.layer1, self.layer2, self.layer3, self.layer4)[:n_stages]:
            values = stage(values)
        return values

    def load_backbone(self, state: Mapping[str, Tensor]) -> Self:
        """Take every weight but the head's from a published state dict."""
        head = ("fc.", "hidden.")
        own = {name: value for name, value in self.state_dict().items() if name.startswith(head)}
        given = {name: value for name, value in state.items() if not name.startswith(head)}
        self.load_state_dict(given | own)
        return self

    @torch.no_grad()
    def embed(self, pixels: np.ndarray, stage: int = 4, grid: int = 1) -> np.ndarray:
        """The frozen backbone's features of each image, as a table for any estimator.

        Parameters
        ----------
        pixels : uint8 array of shape (n, 3, height, width)
            As ``ImageFiles.load`` gives them. They are standardised as published weights expect.
        stage : {1, 2, 3, 4}, default=4
            The last stage to run. They have 64, 128, 256 and 512 channels. An early one is
            cheaper, and may serve images that are small or unlike ImageNet's better.
        grid : int, default=1
            Each channel is averaged over ``grid`` × ``grid`` regions, which keeps where things are.

        Returns
        -------
        float32 array of shape (n, channels × grid²)
        """
        if stage not in (1, 2, 3, 4) or grid < 1:
            raise ValueError(f"stage must be 1 to 4, and grid at least 1; got {stage} and {grid}.")
        is_uint8 = isinstance(pixels, np.ndarray) and pixels.dtype == np.uint8
        if not (is_uint8 and pixels.ndim == 4 and pixels.shape[1] == 3 and pixels.size):
            raise ValueError(
                "pixels must be a uint8 array of shape (n, 3, height, width), such as "
                "ImageFiles(paths).load()."
            )
        frozen, features = copy.deepcopy(self).eval(), []
        for start in range(0, len(pixels), _IMAGES_AT_ONCE):
            batch = pixels[start : start + _IMAGES_AT_ONCE].copy()  # torch takes no reversed view
            images = _as_in_imagenet(torch.from_numpy(batch).to(self.conv1.weight))
            maps = frozen._maps(images, stage)
            features.append(adaptive_avg_pool2d(maps, grid).flatten(1).float().cpu().numpy())
        return np.concatenate(features)


class _Block(nn.Module):
    def __init__(self, n_inputs: int, width: int) -> None:
        super().__init__()
        stride = width // n_inputs
        self.conv1, self.bn1 = _convolution(n_inputs, width, 3, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = _convolution(width, width, 3, 1), nn.BatchNorm2d(width)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend(
                [_convolution(n_inputs, width, 1, stride), nn.BatchNorm2d(width)]
            )

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.bn2(self.conv2(self.bn1(self.conv1(inputs)).relu_()))
        return (values + self.downsample(inputs)).relu_()


def _as_in_imagenet(pixels: Tensor) -> Tensor:
    # By plain numbers, which need no moving to a device; and channels-last, which convolves faster.
    channels = zip(pixels.unbind(1), _IMAGENET_MEANS, _IMAGENET_SCALES, strict=True)
    standardised = [(channel / 255 - mean) / scale for channel, mean, scale in channels]
    return torch.stack(standardised, -1).movedim(-1, 1)


def _convolution(n_inputs: int, n_outputs: int, size: int, stride: int) -> nn.Conv2d:
    layer = nn.Conv2d(n_inputs, n_outputs, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer
